#pragma once

#include "ops/row.h"

namespace npu::kernels {

inline at::ScalarType sum_dtype(const Tensor& self, std::optional<at::ScalarType> dtype) {
  return dtype.value_or(at::isIntegralType(self.scalar_type(), /*includeBool=*/true) ? at::kLong : self.scalar_type());
}

inline at::ScalarType real_dtype(const Tensor& self) {
  return c10::toRealValueType(self.scalar_type());
}

}  // namespace npu::kernels
