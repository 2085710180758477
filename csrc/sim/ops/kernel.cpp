#include "sim/ops/kernel.h"

#include "sim/ops/scratch.h"
#include "sim/ops/small_loop.h"

namespace npusim {

void store(const at::Tensor& out, const at::Tensor& result) {
  if (!out.defined() || !result.defined() || out.numel() == 0) return;
  TORCH_CHECK(same(out.sizes(), result.sizes()), "an output has shape ", out.sizes(), ", but the result has shape ",
              result.sizes());
  if (out.numel() <= kSmall && out.dtype() == result.dtype() && out.is_contiguous() && result.is_contiguous() &&
      !result.is_conj() && !result.is_neg()) {
    std::memmove(out.mutable_data_ptr(), result.const_data_ptr(), out.nbytes());
  } else {
    out.copy_(result);
  }
}

void store(Call& call, const at::Tensor& result) {
  store(call.tensors().back(), result);
}

void store(Call& call, const std::tuple<at::Tensor, at::Tensor>& results) {
  store({call.tensors().end()[-2], call.tensors().back()}, results);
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
  return is_half(tensor) ? scratch_like(tensor, at::kFloat).copy_(tensor) : tensor;
}

void rounding_once(Out out, c10::function_ref<void(Out)> compute) {
  if (!is_half(out)) return compute(out);
  at::Tensor result = scratch_like(out, at::kFloat);
  compute(result);
  out.copy_(result);
}

// In half precision ATen rounds alpha, and rounds the product too, but only in the elements that fill no whole vector.
void add_scaled(In self, In other, Value alpha, Out out) {
  if (is_half(out) && !alpha.equal(1) && !alpha.equal(-1)) return store(out, at::add(wide(self), wide(other), alpha));
  at::cpu::add_out(out, self, other, alpha);
}

}  // namespace npusim
