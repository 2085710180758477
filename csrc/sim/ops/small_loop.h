#pragma once

#include "sim/aclnn/parameters.h"

namespace npusim {

// The one place where the simulator does arithmetic that ATen has: on a few float32 elements, setting up a
// TensorIterator costs more than the work. It is for functions that round once, and so give ATen's very bits. Returns
// false, having done nothing, unless all the tensors are small, contiguous and of one shape.
template <class Function, class... Inputs>
bool small_loop(Out out, Function function, const Inputs&... inputs) {
  constexpr int64_t kSmall = 256;
  const auto suits = [&](In t) {
    return t.scalar_type() == at::kFloat && t.is_contiguous() && t.sizes() == out.sizes();
  };
  const int64_t count = out.numel();
  if (count > kSmall || !suits(out) || !(suits(inputs) && ...)) return false;
  [&](float* results, const auto*... operands) {
    for (int64_t i = 0; i < count; ++i) results[i] = function(operands[i]...);
  }(static_cast<float*>(out.mutable_data_ptr()), static_cast<const float*>(inputs.const_data_ptr())...);
  return true;
}

}  // namespace npusim
