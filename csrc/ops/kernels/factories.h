#pragma once

#include "ops/row.h"

namespace npu::kernels {

// Like ATen's, this keeps the shape of an output that already has the right number of elements.
inline void resize_for_steps(const Tensor& out, int64_t steps) {
  TORCH_CHECK(steps >= 0, "number of steps must be non-negative");
  if (out.numel() != steps) out.resize_({steps});
}

inline Tensor positions(const Tensor& mask, std::optional<at::ScalarType> dtype) {
  return mask.nonzero().t().contiguous().to(dtype.value_or(at::kLong));
}

}  // namespace npu::kernels
