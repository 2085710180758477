#include "ops/kernels/binary.h"

#include <ATen/ExpandUtils.h>
#include <ATen/native/Resize.h>

#include "generated/binary.h"

namespace npu::kernels {

void resize_for_parts(const Tensor& out, const Tensor& first, const Tensor& second) {
  TORCH_CHECK(first.dtype() == second.dtype(), "Expected object of scalar type ", first.scalar_type(),
              " but got scalar type ", second.scalar_type(), " for second argument");
  TORCH_CHECK(out.scalar_type() == c10::toComplexType(first.scalar_type()), "Expected object of scalar type ",
              c10::toComplexType(first.scalar_type()), " but got scalar type ", out.scalar_type(),
              " for argument 'out'");
  at::native::resize_output(out, at::infer_size_dimvector(first.sizes(), second.sizes()));
}

Tensor hypotenuse(const Tensor& a, const Tensor& b) {
  TORCH_CHECK(a.is_floating_point(), "hypot is not implemented for ", a.scalar_type());
  const Tensor larger = widened(at::maximum(a, b));
  const Tensor ratio = (at::minimum(a, b) / larger).masked_fill_(larger == 0, 0);
  return (ratio.square() + 1).sqrt_().mul_(larger).masked_fill_(a.isposinf() | b.isposinf(), INFINITY);
}

namespace {

// It writes to `target` if that is defined and needs no change, and otherwise to a new tensor.
Tensor choose(const Tensor& condition, const Tensor& self, const Tensor& other, const Tensor& target) {
  TORCH_CHECK(condition.dtype() == at::kBool || condition.dtype() == at::kByte,
              "where expected condition to be a boolean tensor, but got a tensor with dtype ", condition.scalar_type());
  const at::ScalarType dtype = at::result_type(self, other);
  c10::Device device = condition.device();
  if (device.is_cpu()) device = self.device();
  if (device.is_cpu()) device = other.device();
  const auto operand = [&](const Tensor& tensor, at::ScalarType as) {
    return is_host_scalar(tensor) ? upload_scalar(tensor, as, device) : tensor;
  };
  const Tensor mask = operand(condition, at::kBool), yes = operand(self, dtype), no = operand(other, dtype);
  const auto is_apart = [&](const Tensor& input) { return input.is_same(target) || !input.is_alias_of(target); };
  const bool is_ready = target.defined() && target.device() == device && target.scalar_type() == dtype &&
                        target.is_non_overlapping_and_dense() && is_apart(mask) && is_apart(yes) && is_apart(no) &&
                        target.sizes().equals(at::infer_size(mask.sizes(), at::infer_size(yes.sizes(), no.sizes())));
  const Tensor given = is_ready ? target : Tensor();
  at::TensorIteratorConfig config;
  config.check_all_same_dtype(false).declare_static_dtype(dtype).add_output(given);
  const Tensor out = config.add_const_input(mask).add_const_input(yes).add_const_input(no).build().output();
  NPU_LAUNCH(aclnnSWhere, mask, yes, no, Out(out));
  return out;
}

}  // namespace

Tensor where_self(const Tensor& condition, const Tensor& self, const Tensor& other) {
  return choose(condition, self, other, {});
}

// Attention's math path updates its scores in this way, and a second copy of them would be its peak.
Tensor& where_self_out(const Tensor& condition, const Tensor& self, const Tensor& other, Tensor& out) {
  const Tensor result = choose(condition, self, other, out);
  if (!result.is_same(out)) write_output(Form::kOut, out, result);
  return out;
}

}  // namespace npu::kernels
