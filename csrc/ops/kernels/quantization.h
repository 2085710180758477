#pragma once

#include "ops/row.h"

namespace npu::kernels {

// A quantized tensor's memory, as an ordinary tensor.
Tensor stored_integers(const Tensor& quantized);

// One value for each channel, shaped to broadcast against `tensor`.
Tensor along_axis(const Tensor& values, const Tensor& tensor, int64_t axis);

// A learned zero point as the integer that is used.
inline Tensor whole(const Tensor& zero_point, int64_t low, int64_t high) {
  return zero_point.round().clamp_(low, high).to(at::kInt);
}

std::tuple<Tensor, Tensor, Tensor> learnable_backward(const Tensor& grad, const Tensor& self, const Tensor& scale,
                                                      const Tensor& zero_point, std::optional<int64_t> axis,
                                                      int64_t low, int64_t high, double factor);

}  // namespace npu::kernels
