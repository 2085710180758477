#pragma once

#include <ATen/ops/logsumexp_native.h>

#include "ops/row.h"

namespace npu::kernels {

inline at::ScalarType sum_dtype(const Tensor& self, std::optional<at::ScalarType> dtype) {
  return dtype.value_or(at::isIntegralType(self.scalar_type(), /*includeBool=*/true) ? at::kLong : self.scalar_type());
}

inline at::ScalarType fractional_dtype(const Tensor& self) {
  return at::isIntegralType(self.scalar_type(), /*includeBool=*/true) ? at::get_default_dtype_as_scalartype()
                                                                      : self.scalar_type();
}

inline at::ScalarType real_dtype(const Tensor& self) {
  return c10::toRealValueType(self.scalar_type());
}

// The out= form of var and std. The CPU writes a single number to a complex output too.
inline void write_spread(const Tensor& out, const Tensor& spread) {
  TORCH_CHECK(out.is_floating_point() || spread.numel() == 1, "std and var need a floating-point output, but got ",
              out.scalar_type());
  write_cast(out, spread);
}

}  // namespace npu::kernels
