// Pointwise operators of two or three operands.
#include "sim/ops/kernel.h"
#include "sim/ops/small_loop.h"

namespace npusim {
namespace {

std::optional<std::string_view> rounding(int mode) {
  TORCH_CHECK(mode >= 0 && mode <= 2, "there is no rounding mode ", mode);
  return mode == 0 ? std::nullopt : std::optional<std::string_view>(mode == 1 ? "trunc" : "floor");
}

void add(In a, In b, Value k, Out y) {
  if (!k.equal(1) || !small_loop(y, std::plus(), a, b)) at::cpu::add_out(y, a, b, k);
}

void subtract(In a, In b, Value k, Out y) {
  if (!k.equal(1) || !small_loop(y, std::minus(), a, b)) at::cpu::sub_out(y, a, b, k);
}

void multiply(In a, In b, Out y) {
  if (!small_loop(y, std::multiplies(), a, b)) at::cpu::mul_out(y, a, b);
}

void divide(In a, In b, Out y) {
  if (!small_loop(y, std::divides(), a, b)) at::cpu::div_out(y, a, b);
}

template <class Function>
bool small_loop_with(Value number, Out y, Function function, In a) {
  return number.isFloatingPoint() && small_loop(y, std::bind_front(function, static_cast<float>(number.toDouble())), a);
}

void add_number(In a, Value b, Value k, Out y) {
  if (!k.equal(1) || !small_loop_with(b, y, std::plus(), a)) at::cpu::add_out(y, a, number(b, a), k);
}

void multiply_by_number(In a, Value b, Out y) {
  if (!small_loop_with(b, y, std::multiplies(), a)) at::cpu::mul_out(y, a, number(b, a));
}

// ATen multiplies for these two exponents as well.
void power(In a, Value b, Out y) {
  if (b.equal(2) && small_loop(y, [](float x) { return x * x; }, a)) return;
  if (b.equal(3) && small_loop(y, [](float x) { return x * x * x; }, a)) return;
  at::cpu::pow_out(y, a, b);
}

}  // namespace

// clang-format off
SIM_TWINS(aclnnAdd, aclnnInplaceAdd, pointwise, add);
SIM_TWINS(aclnnAdds, aclnnInplaceAdds, pointwise, add_number);
SIM_TWINS(aclnnSub, aclnnInplaceSub, pointwise, subtract);
SIM_TWINS(aclnnSubs, aclnnInplaceSubs, pointwise, [](In a, Value b, Value k, Out y) {
  at::cpu::sub_out(y, a, number(b, a), k);
});
SIM_OP(aclnnRsub, pointwise, [](In a, In b, Value k, Out y) { at::cpu::sub_out(y, b, a, k); });
SIM_OP(aclnnRsubs, pointwise, [](In a, Value b, Value k, Out y) { at::cpu::sub_out(y, number(b), a, k); });
SIM_TWINS(aclnnMul, aclnnInplaceMul, pointwise, multiply);
SIM_TWINS(aclnnMuls, aclnnInplaceMuls, pointwise, multiply_by_number);
SIM_TWINS(aclnnDiv, aclnnInplaceDiv, pointwise, divide);
SIM_TWINS(aclnnDivs, aclnnInplaceDivs, pointwise, [](In a, Value b, Out y) { at::cpu::div_out(y, a, number(b, a)); });
SIM_TWINS(aclnnDivMod, aclnnInplaceDivMod, pointwise, [](In a, In b, int mode, Out y) {
  at::div_out(y, a, b, rounding(mode));
});
SIM_TWINS(aclnnDivMods, aclnnInplaceDivMods, pointwise, [](In a, Value b, int mode, Out y) {
  at::div_out(y, a, number(b), rounding(mode));
});
SIM_TWINS(aclnnFloorDivide, aclnnInplaceFloorDivide, pointwise, [](In a, In b, Out y) {
  at::div_out(y, a, b, "floor");
});
SIM_TWINS(aclnnFloorDivides, aclnnInplaceFloorDivides, pointwise, [](In a, Value b, Out y) {
  at::div_out(y, a, number(b), "floor");
});
SIM_TWINS(aclnnFmodTensor, aclnnInplaceFmodTensor, pointwise, [](In a, In b, Out y) { at::fmod_out(y, a, b); });
SIM_TWINS(aclnnFmodScalar, aclnnInplaceFmodScalar, pointwise, [](In a, Value b, Out y) { at::fmod_out(y, a, b); });
SIM_TWINS(aclnnRemainderTensorTensor, aclnnInplaceRemainderTensorTensor, pointwise, [](In a, In b, Out y) {
  at::remainder_out(y, a, b);
});
SIM_TWINS(aclnnRemainderTensorScalar, aclnnInplaceRemainderTensorScalar, pointwise, [](In a, Value b, Out y) {
  at::remainder_out(y, a, b);
});
SIM_OP(aclnnRemainderScalarTensor, pointwise, [](Value a, In b, Out y) { at::remainder_out(y, number(a), b); });
SIM_TWINS(aclnnPowTensorTensor, aclnnInplacePowTensorTensor, pointwise, [](In a, In b, Out y) {
  at::pow_out(y, a, b);
});
SIM_TWINS(aclnnPowTensorScalar, aclnnInplacePowTensorScalar, pointwise, power);
SIM_OP(aclnnPowScalarTensor, pointwise, [](Value a, In b, Out y) { at::pow_out(y, a, b); });
SIM_OP(aclnnXLogYTensor, pointwise, [](In a, In b, Out y) { at::xlogy_out(y, a, b); });
SIM_TWINS(aclnnXLogYScalarOther, aclnnInplaceXLogYScalarOther, pointwise, [](In a, Value b, Out y) {
  at::xlogy_out(y, a, b);
});
SIM_OP(aclnnXLogYScalarSelf, pointwise, [](Value a, In b, Out y) { at::xlogy_out(y, a, b); });
SIM_TWINS(aclnnAtan2, aclnnInplaceAtan2, pointwise, [](In a, In b, Out y) { at::atan2_out(y, a, b); });
SIM_OP(aclnnLogAddExp, pointwise, [](In a, In b, Out y) { at::logaddexp_out(y, a, b); });
SIM_OP(aclnnLogAddExp2, pointwise, [](In a, In b, Out y) { at::logaddexp2_out(y, a, b); });
SIM_OP(aclnnMaximum, pointwise, [](In a, In b, Out y) { at::maximum_out(y, a, b); });
SIM_OP(aclnnMinimum, pointwise, [](In a, In b, Out y) { at::minimum_out(y, a, b); });
SIM_OP(aclnnGcd, pointwise, [](In a, In b, Out y) { at::gcd_out(y, a, b); });
SIM_OP(aclnnComplex, pointwise, [](In real, In imaginary, Out y) { at::complex_out(y, real, imaginary); });
SIM_OP(aclnnPolar, pointwise, [](In length, In angle, Out y) { at::polar_out(y, length, angle); });

SIM_TWINS(aclnnBitwiseAndTensor, aclnnInplaceBitwiseAndTensor, pointwise, [](In a, In b, Out y) {
  at::bitwise_and_out(y, a, b);
});
SIM_TWINS(aclnnBitwiseAndScalar, aclnnInplaceBitwiseAndScalar, pointwise, [](In a, Value b, Out y) {
  at::bitwise_and_out(y, a, b);
});
SIM_OP(aclnnBitwiseOrTensor, pointwise, [](In a, In b, Out y) { at::bitwise_or_out(y, a, b); });
SIM_OP(aclnnBitwiseOrScalar, pointwise, [](In a, Value b, Out y) { at::bitwise_or_out(y, a, b); });
SIM_TWINS(aclnnBitwiseXorTensor, aclnnInplaceBitwiseXorTensor, pointwise, [](In a, In b, Out y) {
  at::bitwise_xor_out(y, a, b);
});
SIM_TWINS(aclnnBitwiseXorScalar, aclnnInplaceBitwiseXorScalar, pointwise, [](In a, Value b, Out y) {
  at::bitwise_xor_out(y, a, b);
});
SIM_OP(aclnnLeftShift, pointwise, [](In a, In b, Out y) { at::bitwise_left_shift_out(y, a, b); });
SIM_OP(aclnnLeftShifts, pointwise, [](In a, Value b, Out y) { at::bitwise_left_shift_out(y, a, b); });
SIM_OP(aclnnRightShift, pointwise, [](In a, In b, Out y) { at::bitwise_right_shift_out(y, a, b); });

SIM_TWINS(aclnnAddcdiv, aclnnInplaceAddcdiv, pointwise, [](In x, In a, In b, Value k, Out y) {
  at::cpu::addcdiv_out(y, x, a, b, k);
});
SIM_TWINS(aclnnAddcmul, aclnnInplaceAddcmul, pointwise, [](In x, In a, In b, Value k, Out y) {
  at::cpu::addcmul_out(y, x, a, b, k);
});
SIM_TWINS(aclnnLerp, aclnnInplaceLerp, pointwise, [](In a, In b, In weight, Out y) { at::lerp_out(y, a, b, weight); });
SIM_TWINS(aclnnLerps, aclnnInplaceLerps, pointwise, [](In a, In b, Value weight, Out y) {
  at::cpu::lerp_out(y, a, b, weight);
});
SIM_OP(aclnnClamp, pointwise, [](In x, OptionalValue low, OptionalValue high, Out y) {
  at::clamp_out(y, x.to(y.dtype()), low, high);
});
SIM_OP(aclnnClampMin, pointwise, [](In x, Value low, Out y) { at::clamp_min_out(y, x.to(y.dtype()), low); });
SIM_TWINS(aclnnClampMax, aclnnInplaceClampMax, pointwise, [](In x, Value high, Out y) {
  at::clamp_max_out(y, x.to(y.dtype()), high);
});
SIM_OP(aclnnClampTensor, pointwise, [](In x, OptionalIn low, OptionalIn high, Out y) {
  at::clamp_out(y, x, low, high);
});
SIM_TWINS(aclnnClampMinTensor, aclnnInplaceClampMinTensor, pointwise, [](In x, In low, Out y) {
  at::clamp_min_out(y, x, low);
});
SIM_TWINS(aclnnClampMaxTensor, aclnnInplaceClampMaxTensor, pointwise, [](In x, In high, Out y) {
  at::clamp_max_out(y, x, high);
});
SIM_OP(aclnnSWhere, pointwise, [](In condition, In a, In b, Out y) {
  at::where_out(y, condition.to(at::kBool), a.to(y.dtype()), b.to(y.dtype()));
});
SIM_OP(aclnnInplaceMaskedFillScalar, broadcasts, [](InOut x, In mask, Value v) {
  x.masked_fill_(mask.to(at::kBool), v);
});
SIM_OP(aclnnInplaceMaskedFillTensor, broadcasts, [](InOut x, In mask, In v) {
  x.masked_fill_(mask.to(at::kBool), v.reshape({}));
});
// clang-format on

}  // namespace npusim
