#pragma once

#include "ops/row.h"

namespace npu::kernels {

inline Tensor channel_stats(const Tensor& input) {
  return shaped({input.size(1)}, input, stats_dtype(input));
}

// Gradients of parameters, or undefined tensors for those that are not wanted.
inline Tensor grad_of(OptionalTensor parameter, bool wanted) {
  return wanted && is_given(parameter) ? like(*parameter) : Tensor();
}

inline Tensor per_channel(const Tensor& input, OptionalTensor weight, bool wanted) {
  return wanted ? shaped({input.size(1)}, is_given(weight) ? *weight : input) : Tensor();
}

}  // namespace npu::kernels
