// What kernels share: moving ATen's results into the client's outputs, and computing half precision in float32.
#pragma once

#include "sim/ops/shapes.h"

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

// Copies a result to an output of its shape, in the output's dtype. An absent or empty output takes nothing.
void store(const at::Tensor& out, const at::Tensor& result);

template <class... Tensors>
void store(std::initializer_list<at::Tensor> outs, const std::tuple<Tensors...>& results) {
  std::apply([out = outs.begin()](const auto&... result) mutable { (store(*out++, result), ...); }, results);
}

// To the call's last tensors.
void store(Call& call, const at::Tensor& result);
void store(Call& call, const std::tuple<at::Tensor, at::Tensor>& results);

// For ATen kernels that write as if their output were contiguous and of one dtype. Others get a temporary.
void contiguously(Out out, Dtype dtype, c10::function_ref<void(Out)> compute);

inline void contiguously(Out out, c10::function_ref<void(Out)> compute) {
  contiguously(out, out.scalar_type(), compute);
}

// Makes `out` hold `self`, which it may be already, for an in-place op to work on.
const at::Tensor& starting_from(const at::Tensor& self, const at::Tensor& out);

// Note [Half precision computes in float32]
// Some of ATen's half-precision kernels round after each step, and its matmul and convolution are many times slower on
// most CPUs than converting. So such operators widen their operands, compute, and round once. The float32 copies are in
// the host's memory: a card would need none, so the device is not charged for them.
inline bool is_half(const at::Tensor& tensor) {
  return tensor.defined() && at::isReducedFloatingType(tensor.scalar_type());
}

// float16 and bfloat16 as float32. Any other tensor, an undefined one, and what is no tensor, as it is.
at::Tensor wide(const at::Tensor& tensor);

template <class T>
  requires(!std::derived_from<T, at::Tensor>)
const T& wide(const T& other) {
  return other;
}

// Runs `compute` on `out`, or on a float32 stand-in and then rounds.
void rounding_once(Out out, c10::function_ref<void(Out)> compute);

// self + alpha * other
void add_scaled(In self, In other, Value alpha, Out out);

}  // namespace npusim

// An operator that is one of ATen's: its meta function gives the shapes, and its kernel the values.
#define SIM_ATEN_OP(name, parameters, function, ...)        \
  SIM_OP(name, parameters, at::meta::function(__VA_ARGS__), \
         store(call, [](const auto&... arguments) { return at::cpu::function(wide(arguments)...); }(__VA_ARGS__)))
