#pragma once

#include <ATen/core/Tensor.h>

namespace npu {

// A new tensor, without a trip through the dispatcher. Empty strides mean contiguous.
at::Tensor new_tensor(c10::IntArrayRef sizes, c10::IntArrayRef strides, const at::TensorOptions& options);

}  // namespace npu
