// With no chip named, results keep PyTorch's strides. This remembers the memory that torch_npu would have laid out
// otherwise: see Note [Results as torch_npu gives them].
#pragma once

#include <ATen/core/TensorBase.h>

namespace npu {

void note_other_strides(const at::TensorBase& tensor);

// It holds for every view of a tensor that was noted.
bool has_other_strides(const at::TensorBase& tensor);

// Until then, each tensor has the strides that it would have under torch_npu.
bool were_other_strides_noted();

}  // namespace npu
