#include <torch/extension.h>

#include "npu_cpp_extension.h"

at::Tensor add(const at::Tensor& self, const at::Tensor& other) {
  const c10::OptionalDeviceGuard device_guard(device_of(self));
  at::Tensor result = at::empty_like(self);
  at::Scalar alpha = 1.0;
  EXEC_NPU_CMD_EXT(aclnnAdd, self, other, alpha, result);
  return result;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("add", &add, "self + other, through aclnnAdd");
}
