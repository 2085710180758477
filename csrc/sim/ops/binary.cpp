// Pointwise operators of two or three operands.
#include "sim/ops/kernel.h"
#include "sim/ops/small_loop.h"

namespace npusim {
namespace {

std::optional<std::string_view> rounding(int mode) {
  TORCH_CHECK(mode >= 0 && mode <= 2, "there is no rounding mode ", mode);
  return mode == 0 ? std::nullopt : std::optional<std::string_view>(mode == 1 ? "trunc" : "floor");
}

// ATen truncates with the processor's own division, which traps on the lowest integer over -1.
void divide_rounding(In self, In other, int mode, Out out) {
  const Dtype dtype = at::result_type(self, other);
  if (rounding(mode) != "trunc" || (dtype != at::kInt && dtype != at::kLong)) {
    at::div_out(out, self, other, rounding(mode));
    return;
  }
  const at::Tensor dividend = self.to(dtype);
  const at::Tensor divisor = other.to(dtype);
  const at::Tensor negates = divisor == -1;
  store(out, at::where(negates, -dividend, at::div(dividend, divisor.masked_fill(negates, 1), "trunc")));
}

void add(In self, In other, Value alpha, Out out) {
  if (!alpha.equal(1) || !small_loop(out, std::plus(), self, other)) add_scaled(self, other, alpha, out);
}

void subtract(In self, In other, Value alpha, Out out) {
  if (!alpha.equal(1) || !small_loop(out, std::minus(), self, other)) add_scaled(self, other, -alpha, out);
}

template <class Function>
bool small_loop_with(Value number, Out out, Function function, In self) {
  return number.isFloatingPoint() &&
         small_loop(out, std::bind_front(function, static_cast<float>(number.toDouble())), self);
}

Result masked_fill_result(Call& call, In self, In mask, In value = {}) {
  expect_numel(call, value, 1);
  TORCH_CHECK(mask.itemsize() == 1, call.describe(mask), " is ", dtype_name(mask.scalar_type()),
              ", but a mask is bool");
  return broadcast_to(call, self);
}

}  // namespace

SIM_TWINS(aclnnAdd, aclnnInplaceAdd, (In self, In other, Value alpha, Out out), pointwise(call),
          add(self, other, alpha, out));
SIM_TWINS(aclnnAdds, aclnnInplaceAdds, (In self, Value other, Value alpha, Out out), pointwise(call),
          if (!alpha.equal(1) || !small_loop_with(other, out, std::plus(), self))
              add_scaled(self, number(other, self), alpha, out));
SIM_TWINS(aclnnSub, aclnnInplaceSub, (In self, In other, Value alpha, Out out), pointwise(call),
          subtract(self, other, alpha, out));
SIM_TWINS(aclnnSubs, aclnnInplaceSubs, (In self, Value other, Value alpha, Out out), pointwise(call),
          subtract(self, number(other, self), alpha, out));
SIM_OP(aclnnRsub, (In self, In other, Value alpha, Out out), pointwise(call), subtract(other, self, alpha, out));
SIM_OP(aclnnRsubs, (In self, Value other, Value alpha, Out out), pointwise(call),
       subtract(number(other), self, alpha, out));
SIM_TWINS(aclnnMul, aclnnInplaceMul, (In self, In other, Out out), pointwise(call),
          if (!small_loop(out, std::multiplies(), self, other)) at::cpu::mul_out(out, self, other));
SIM_TWINS(aclnnMuls, aclnnInplaceMuls, (In self, Value other, Out out), pointwise(call),
          if (!small_loop_with(other, out, std::multiplies(), self)) at::cpu::mul_out(out, self, number(other, self)));
SIM_TWINS(aclnnDiv, aclnnInplaceDiv, (In self, In other, Out out), pointwise_float(call),
          if (!small_loop(out, std::divides(), self, other)) at::cpu::div_out(out, self, other));
SIM_TWINS(aclnnDivs, aclnnInplaceDivs, (In self, Value other, Out out), pointwise_float(call),
          at::cpu::div_out(out, self, number(other, self)));
SIM_TWINS(aclnnDivMod, aclnnInplaceDivMod, (In self, In other, int mode, Out out), pointwise(call),
          divide_rounding(self, other, mode, out));
SIM_TWINS(aclnnDivMods, aclnnInplaceDivMods, (In self, Value other, int mode, Out out), pointwise(call),
          divide_rounding(self, number(other), mode, out));
SIM_TWINS(aclnnFloorDivide, aclnnInplaceFloorDivide, (In self, In other, Out out), pointwise(call),
          at::div_out(out, self, other, "floor"));
SIM_TWINS(aclnnFloorDivides, aclnnInplaceFloorDivides, (In self, Value other, Out out), pointwise(call),
          at::div_out(out, self, number(other), "floor"));
SIM_TWINS(aclnnFmodTensor, aclnnInplaceFmodTensor, (In self, In other, Out out), pointwise(call),
          at::fmod_out(out, self, other));
SIM_TWINS(aclnnFmodScalar, aclnnInplaceFmodScalar, (In self, Value other, Out out), pointwise(call),
          at::fmod_out(out, self, other));
SIM_TWINS(aclnnRemainderTensorTensor, aclnnInplaceRemainderTensorTensor, (In self, In other, Out out), pointwise(call),
          at::remainder_out(out, self, other));
SIM_TWINS(aclnnRemainderTensorScalar, aclnnInplaceRemainderTensorScalar, (In self, Value other, Out out),
          pointwise(call), at::remainder_out(out, self, other));
SIM_OP(aclnnRemainderScalarTensor, (Value self, In other, Out out), pointwise(call),
       at::remainder_out(out, number(self), other));
SIM_TWINS(aclnnPowTensorTensor, aclnnInplacePowTensorTensor, (In self, In other, Out out), pointwise(call),
          at::pow_out(out, self, other));
SIM_TWINS(aclnnPowTensorScalar, aclnnInplacePowTensorScalar, (In self, Value exponent, Out out), pointwise(call),
          at::cpu::pow_out(out, self, exponent));
SIM_OP(aclnnPowScalarTensor, (Value self, In other, Out out), pointwise(call), at::pow_out(out, self, other));
SIM_OP(aclnnXLogYTensor, (In self, In other, Out out), pointwise_float(call), at::xlogy_out(out, self, other));
SIM_TWINS(aclnnXLogYScalarOther, aclnnInplaceXLogYScalarOther, (In self, Value other, Out out), pointwise_float(call),
          at::xlogy_out(out, self, other));
SIM_OP(aclnnXLogYScalarSelf, (Value self, In other, Out out), pointwise_float(call), at::xlogy_out(out, self, other));
SIM_TWINS(aclnnAtan2, aclnnInplaceAtan2, (In self, In other, Out out), pointwise_float(call),
          at::atan2_out(out, self, other));
SIM_OP(aclnnLogAddExp, (In self, In other, Out out), pointwise_float(call), at::logaddexp_out(out, self, other));
SIM_OP(aclnnLogAddExp2, (In self, In other, Out out), pointwise_float(call), at::logaddexp2_out(out, self, other));
SIM_OP(aclnnMaximum, (In self, In other, Out out), pointwise(call), at::maximum_out(out, self, other));
SIM_OP(aclnnMinimum, (In self, In other, Out out), pointwise(call), at::minimum_out(out, self, other));
SIM_OP(aclnnGcd, (In self, In other, Out out), pointwise(call), at::gcd_out(out, self, other));
SIM_OP(aclnnComplex, (In real, In imaginary, Out out), pointwise(call), at::complex_out(out, real, imaginary));
SIM_OP(aclnnPolar, (In length, In angle, Out out), pointwise(call), at::polar_out(out, length, angle));

SIM_TWINS(aclnnBitwiseAndTensor, aclnnInplaceBitwiseAndTensor, (In self, In other, Out out), pointwise(call),
          at::bitwise_and_out(out, self, other));
SIM_TWINS(aclnnBitwiseAndScalar, aclnnInplaceBitwiseAndScalar, (In self, Value other, Out out), pointwise(call),
          at::bitwise_and_out(out, self, other));
SIM_OP(aclnnBitwiseOrTensor, (In self, In other, Out out), pointwise(call), at::bitwise_or_out(out, self, other));
SIM_OP(aclnnBitwiseOrScalar, (In self, Value other, Out out), pointwise(call), at::bitwise_or_out(out, self, other));
SIM_TWINS(aclnnBitwiseXorTensor, aclnnInplaceBitwiseXorTensor, (In self, In other, Out out), pointwise(call),
          at::bitwise_xor_out(out, self, other));
SIM_TWINS(aclnnBitwiseXorScalar, aclnnInplaceBitwiseXorScalar, (In self, Value other, Out out), pointwise(call),
          at::bitwise_xor_out(out, self, other));
SIM_OP(aclnnLeftShift, (In self, In other, Out out), pointwise(call), at::bitwise_left_shift_out(out, self, other));
SIM_OP(aclnnLeftShifts, (In self, Value other, Out out), pointwise(call), at::bitwise_left_shift_out(out, self, other));
SIM_OP(aclnnRightShift, (In self, In other, Out out), pointwise(call), at::bitwise_right_shift_out(out, self, other));

SIM_TWINS(aclnnAddcdiv, aclnnInplaceAddcdiv, (In self, In tensor1, In tensor2, Value value, Out out), pointwise(call),
          at::cpu::addcdiv_out(out, self, tensor1, tensor2, value));
SIM_TWINS(aclnnAddcmul, aclnnInplaceAddcmul, (In self, In tensor1, In tensor2, Value value, Out out), pointwise(call),
          at::cpu::addcmul_out(out, self, tensor1, tensor2, value));
SIM_TWINS(aclnnLerp, aclnnInplaceLerp, (In self, In other, In weight, Out out), pointwise(call),
          at::lerp_out(out, self, other, weight));
SIM_TWINS(aclnnLerps, aclnnInplaceLerps, (In self, In other, Value weight, Out out), pointwise(call),
          at::cpu::lerp_out(out, self, other, weight));
SIM_OP(aclnnClamp, (In self, OptionalValue low, OptionalValue high, Out out), pointwise(call),
       at::clamp_out(out, self.to(out.dtype()), low, high));
SIM_OP(aclnnClampMin, (In self, Value low, Out out), pointwise(call),
       at::clamp_min_out(out, self.to(out.dtype()), low));
SIM_TWINS(aclnnClampMax, aclnnInplaceClampMax, (In self, Value high, Out out), pointwise(call),
          at::clamp_max_out(out, self.to(out.dtype()), high));
SIM_OP(aclnnClampTensor, (In self, OptionalIn low, OptionalIn high, Out out), pointwise(call),
       at::clamp_out(out, self, low, high));
SIM_TWINS(aclnnClampMinTensor, aclnnInplaceClampMinTensor, (In self, In low, Out out), pointwise(call),
          at::clamp_min_out(out, self, low));
SIM_TWINS(aclnnClampMaxTensor, aclnnInplaceClampMaxTensor, (In self, In high, Out out), pointwise(call),
          at::clamp_max_out(out, self, high));
SIM_OP(aclnnSWhere, (In condition, Copied<In> self, Copied<In> other, Out out), pointwise(call),
       at::where_out(out, condition.to(at::kBool), self.to(out.dtype()), other.to(out.dtype())));
SIM_OP(aclnnInplaceMaskedFillScalar, (Copied<InOut> self, In mask, Copied<Value> value),
       masked_fill_result(call, self, mask), self.masked_fill_(mask.to(at::kBool), value));
SIM_OP(aclnnInplaceMaskedFillTensor, (Copied<InOut> self, In mask, Copied<In> value),
       masked_fill_result(call, self, mask, value), self.masked_fill_(mask.to(at::kBool), value.reshape({})));

}  // namespace npusim
