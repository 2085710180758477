#include "sim/ops/kernel.h"

#include "sim/ops/small_loop.h"

namespace npusim {
namespace {

bool is_half(const at::Tensor& tensor) {
  return tensor.defined() && at::isReducedFloatingType(tensor.scalar_type());
}

size_t wide_bytes(const at::Tensor& tensor) {
  constexpr size_t kAlignment = 64;
  return (tensor.numel() * sizeof(float) + kAlignment - 1) / kAlignment * kAlignment;
}

}  // namespace

void store(const at::Tensor& out, const at::Tensor& result) {
  // Clients pass an empty tensor, as well as null, for an output that they do not want.
  if (!out.defined() || !result.defined() || out.numel() == 0) return;
  TORCH_CHECK(out.numel() == result.numel(), "an output has shape ", out.sizes(), ", but the result has shape ",
              result.sizes());
  if (out.numel() <= kSmall && out.dtype() == result.dtype() && out.is_contiguous() && result.is_contiguous() &&
      !result.is_conj() && !result.is_neg()) {
    return void(std::memmove(out.mutable_data_ptr(), result.const_data_ptr(), out.nbytes()));
  }
  out.copy_(out.sizes() == result.sizes() ? result : result.reshape(out.sizes()));
}

void contiguously(Out out, Dtype dtype, c10::function_ref<void(Out)> compute) {
  if (out.is_contiguous() && out.scalar_type() == dtype) return compute(out);
  at::Tensor temporary = at::empty(out.sizes(), dtype);
  compute(temporary);
  store(out, temporary);
}

const at::Tensor& starting_from(const at::Tensor& self, const at::Tensor& out) {
  const bool same = out.const_data_ptr() == self.const_data_ptr() && out.strides() == self.strides();
  return same ? out : out.copy_(self);
}

at::Tensor wide(const at::Tensor& tensor) {
  return is_half(tensor) ? tensor.to(at::kFloat) : tensor;
}

void widening(Call& call) {
  size_t bytes = 0;
  for (const at::Tensor& tensor : call.tensors()) bytes += is_half(tensor) ? wide_bytes(tensor) : 0;
  call.require_workspace(bytes);
}

at::Tensor Widener::stand_in(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return at::empty_like(tensor, at::kFloat);
  void* bytes = std::exchange(next_, next_ + wide_bytes(tensor));
  if (tensor.is_non_overlapping_and_dense()) return at::from_blob(bytes, tensor.sizes(), tensor.strides(), at::kFloat);
  return at::from_blob(bytes, tensor.sizes(), at::infer_dense_strides(tensor.sizes(), tensor.strides()), at::kFloat);
}

at::Tensor Widener::operator()(const at::Tensor& input) {
  return is_half(input) ? stand_in(input).copy_(input) : input;
}

void Widener::into(const at::Tensor& out, c10::function_ref<void(at::Tensor&)> compute) {
  at::Tensor result = is_half(out) ? stand_in(out) : out;
  compute(result);
  if (is_half(out)) store(out, result);
}

}  // namespace npusim
