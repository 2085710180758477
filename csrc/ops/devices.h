// Which tensors may meet in one operator.
#pragma once

#include <ATen/core/Tensor.h>

namespace npu {

// As with CUDA, a 0-dim CPU tensor may stand in for a number.
inline bool is_host_scalar(const at::Tensor& tensor) {
  return tensor.is_cpu() && tensor.dim() == 0;
}

[[noreturn]] inline void throw_mixed_devices(c10::Device expected, c10::Device found, std::string_view op) {
  TORCH_CHECK(false, "Expected all tensors to be on the same device, but found at least two devices, ", expected,
              " and ", found, "! (in ", op, ")");
}

}  // namespace npu
