#pragma once

#include "sim/aclnn/parameters.h"

namespace npusim {

// Up to this many elements, setting up one of ATen's kernels costs more than its work.
constexpr int64_t kSmall = 1024;

// The loop that all small pointwise operators share. It is for functions of float32 that round as ATen does, and so
// give ATen's very bits. Returns false, having done nothing, unless all the tensors are small, contiguous and of one
// shape.
template <class Result = float, class Function, class... Inputs>
bool small_loop(In out, Function function, const Inputs&... inputs) {
  const auto suits = [&](In t) {
    return t.scalar_type() == at::kFloat && t.is_contiguous() && same(t.sizes(), out.sizes());
  };
  const int64_t count = out.numel();
  if (count > kSmall || out.scalar_type() != c10::CppTypeToScalarType<Result>() || !out.is_contiguous() ||
      !(suits(inputs) && ...))
    return false;
  [&](Result* results, const auto*... operands) {
    for (int64_t i = 0; i < count; ++i) results[i] = function(operands[i]...);
  }(static_cast<Result*>(out.mutable_data_ptr()), static_cast<const float*>(inputs.const_data_ptr())...);
  return true;
}

}  // namespace npusim
