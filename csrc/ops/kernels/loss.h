#pragma once

#include "ops/row.h"

namespace npu::kernels {

inline c10::IntArrayRef loss_shape(c10::IntArrayRef unreduced, int64_t reduction) {
  return reduction == at::Reduction::None ? unreduced : c10::IntArrayRef();
}

// The gradient of a loss that compares element with element.
Tensor gradient_like(const Tensor& self, const Tensor& target);

// aclnn always takes weights.
Tensor class_weights(OptionalTensor weight, const Tensor& self);

std::vector<int64_t> lengths(const Tensor& tensor);

}  // namespace npu::kernels
