#pragma once

#include <c10/util/FunctionRef.h>

#include "ops/row.h"

namespace npu::kernels {

// Whether one list operator can serve these: one device and floating-point dtype, equal shapes, and real numbers.
bool is_uniform(std::initializer_list<at::TensorList> lists, const at::Scalar& number = 0);
bool is_uniform(std::initializer_list<at::TensorList> lists, c10::ArrayRef<at::Scalar> numbers);

// torch_npu never passes an integer beside floating-point lists.
inline at::Scalar as_double(const at::Scalar& number) {
  return number.toDouble();
}

std::vector<Tensor> empty_like_each(at::TensorList tensors);

// A card's list operators take few tensors at a time. False if the runtime refused, before anything ran.
bool in_chunks(size_t count, c10::function_ref<void(size_t first, size_t count)> launch);

}  // namespace npu::kernels
