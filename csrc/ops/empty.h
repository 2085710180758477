#pragma once

#include <ATen/core/Tensor.h>

namespace npu {

// A new tensor, without a trip through the dispatcher. Empty strides mean contiguous.
at::Tensor new_tensor(c10::IntArrayRef sizes, c10::IntArrayRef strides, const at::TensorOptions& options);

// A contiguous one, with the sizes and the device of an npu tensor.
at::Tensor new_tensor_like(const at::Tensor& model, at::ScalarType dtype);

}  // namespace npu
