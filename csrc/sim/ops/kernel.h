// What kernels share: moving ATen's results into the client's outputs, and computing half precision in float32.
#pragma once

#include "sim/ops/rules.h"

namespace npusim {

// A number as the second operand of a binary op, where it takes part in promotion as a number does.
inline at::Tensor number(Value value) {
  return at::native::wrapped_scalar_tensor(value);
}

// The same, already converted if that is all that ATen would do with it beside this tensor.
inline at::Tensor number(Value value, In beside) {
  const bool converts = beside.scalar_type() == at::kFloat && !value.isComplex();
  return converts ? at::detail::scalar_tensor_static(static_cast<float>(value.toDouble()), at::kFloat, at::kCPU)
                  : number(value);
}

// Clients pass 0, or a negative number, for an absent scale or divisor.
template <class T>
std::optional<T> if_positive(T value) {
  return value > 0 ? std::optional(value) : std::nullopt;
}

// Copies a result to an output of as many elements, in the output's dtype. An absent output takes nothing.
void store(const at::Tensor& out, const at::Tensor& result);

template <class... Tensors>
void store(std::initializer_list<at::Tensor> outs, const std::tuple<Tensors...>& results) {
  std::apply([out = outs.begin()](const auto&... result) mutable { (store(*out++, result), ...); }, results);
}

// For ATen kernels that write as if their output were contiguous and of one dtype. Others get a temporary.
void contiguously(Out out, Dtype dtype, c10::function_ref<void(Out)> compute);

inline void contiguously(Out out, c10::function_ref<void(Out)> compute) {
  contiguously(out, out.scalar_type(), compute);
}

// Makes `out` hold `self`, which it may be already, for an in-place op to work on.
const at::Tensor& starting_from(const at::Tensor& self, const at::Tensor& out);

// float16 and bfloat16 as float32. Any other tensor, and an undefined one, as it is.
at::Tensor wide(const at::Tensor& tensor);

// Note [Half precision computes in float32]
// ATen's half-precision matmul and convolution are many times slower on most CPUs than converting. So these operators
// widen their operands into the client's workspace, compute there, and round once.
void widening(Call& call);

class Widener {
 public:
  explicit Widener(Call& call) : next_(call.workspace().bytes) {}

  at::Tensor operator()(const at::Tensor& input);

  // Runs `compute` on `out`, or on its float32 stand-in and then rounds.
  void into(const at::Tensor& out, c10::function_ref<void(at::Tensor&)> compute);

 private:
  at::Tensor stand_in(const at::Tensor& tensor);

  char* next_;
};

}  // namespace npusim
