#pragma once

#include "ops/row.h"

namespace npu::kernels {

inline Tensor channel_stats(const Tensor& input) {
  return shaped({input.size(1)}, input, stats_dtype(input));
}

inline at::ScalarType parameter_dtype(const Tensor& input, OptionalTensor parameter) {
  return (is_given(parameter) ? *parameter : input).scalar_type();
}

// The gradient of a parameter, or an undefined tensor if it is not wanted.
inline Tensor per_channel(const Tensor& input, OptionalTensor weight, bool wanted) {
  return wanted ? shaped({input.size(1)}, input, parameter_dtype(input, weight)) : Tensor();
}

}  // namespace npu::kernels
