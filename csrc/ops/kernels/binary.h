#pragma once

#include "ops/row.h"

namespace npu::kernels {

inline int rounding(std::optional<std::string_view> mode) {
  if (!mode) return 0;
  return *mode == "trunc" ? 1 : 2;
}

// Checks the arguments of complex() or polar(), and sizes the result.
void resize_for_parts(const Tensor& out, const Tensor& first, const Tensor& second);

// Of two lengths, without overflow in the squares.
Tensor hypotenuse(const Tensor& a, const Tensor& b);

}  // namespace npu::kernels
