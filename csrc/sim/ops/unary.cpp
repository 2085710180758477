// Pointwise operators of one operand.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

std::optional<double> logit_eps(double eps) {
  return eps < 0 ? std::nullopt : std::optional(eps);
}

}  // namespace

// clang-format off
SIM_TWINS(aclnnAcos, aclnnInplaceAcos, pointwise, [](In x, Out y) { at::cpu::acos_out(y, x); });
SIM_TWINS(aclnnAcosh, aclnnInplaceAcosh, pointwise, [](In x, Out y) { at::cpu::acosh_out(y, x); });
SIM_TWINS(aclnnAsin, aclnnInplaceAsin, pointwise, [](In x, Out y) { at::cpu::asin_out(y, x); });
SIM_TWINS(aclnnAsinh, aclnnInplaceAsinh, pointwise, [](In x, Out y) { at::cpu::asinh_out(y, x); });
SIM_TWINS(aclnnAtan, aclnnInplaceAtan, pointwise, [](In x, Out y) { at::cpu::atan_out(y, x); });
SIM_TWINS(aclnnAtanh, aclnnInplaceAtanh, pointwise, [](In x, Out y) { at::cpu::atanh_out(y, x); });
SIM_TWINS(aclnnCeil, aclnnInplaceCeil, pointwise, [](In x, Out y) { at::cpu::ceil_out(y, x); });
SIM_TWINS(aclnnCos, aclnnInplaceCos, pointwise, [](In x, Out y) { at::cpu::cos_out(y, x); });
SIM_TWINS(aclnnCosh, aclnnInplaceCosh, pointwise, [](In x, Out y) { at::cpu::cosh_out(y, x); });
SIM_TWINS(aclnnErf, aclnnInplaceErf, pointwise, [](In x, Out y) { at::cpu::erf_out(y, x); });
SIM_TWINS(aclnnErfc, aclnnInplaceErfc, pointwise, [](In x, Out y) { at::cpu::erfc_out(y, x); });
SIM_TWINS(aclnnErfinv, aclnnInplaceErfinv, pointwise, [](In x, Out y) { at::cpu::erfinv_out(y, x); });
SIM_TWINS(aclnnExp, aclnnInplaceExp, pointwise, [](In x, Out y) { at::cpu::exp_out(y, x); });
SIM_TWINS(aclnnExp2, aclnnInplaceExp2, pointwise, [](In x, Out y) { at::cpu::exp2_out(y, x); });
SIM_TWINS(aclnnExpm1, aclnnInplaceExpm1, pointwise, [](In x, Out y) { at::cpu::expm1_out(y, x); });
SIM_TWINS(aclnnFloor, aclnnInplaceFloor, pointwise, [](In x, Out y) { at::cpu::floor_out(y, x); });
SIM_TWINS(aclnnFrac, aclnnInplaceFrac, pointwise, [](In x, Out y) { at::cpu::frac_out(y, x); });
SIM_TWINS(aclnnLog, aclnnInplaceLog, pointwise, [](In x, Out y) { at::cpu::log_out(y, x); });
SIM_TWINS(aclnnLog10, aclnnInplaceLog10, pointwise, [](In x, Out y) { at::cpu::log10_out(y, x); });
SIM_TWINS(aclnnLog1p, aclnnInplaceLog1p, pointwise, [](In x, Out y) { at::cpu::log1p_out(y, x); });
SIM_TWINS(aclnnLog2, aclnnInplaceLog2, pointwise, [](In x, Out y) { at::cpu::log2_out(y, x); });
SIM_OP(aclnnNeg, pointwise, [](In x, Out y) { at::cpu::neg_out(y, x); });
SIM_TWINS(aclnnReciprocal, aclnnInplaceReciprocal, pointwise, [](In x, Out y) { at::cpu::reciprocal_out(y, x); });
SIM_OP(aclnnRound, pointwise, [](In x, Out y) { at::cpu::round_out(y, x); });
SIM_TWINS(aclnnRsqrt, aclnnInplaceRsqrt, pointwise, [](In x, Out y) { at::cpu::rsqrt_out(y, x); });
SIM_TWINS(aclnnSigmoid, aclnnInplaceSigmoid, pointwise, [](In x, Out y) { at::cpu::sigmoid_out(y, x); });
SIM_TWINS(aclnnSin, aclnnInplaceSin, pointwise, [](In x, Out y) { at::cpu::sin_out(y, x); });
SIM_TWINS(aclnnSinc, aclnnInplaceSinc, pointwise, [](In x, Out y) { at::cpu::sinc_out(y, x); });
SIM_TWINS(aclnnSinh, aclnnInplaceSinh, pointwise, [](In x, Out y) { at::cpu::sinh_out(y, x); });
SIM_TWINS(aclnnSqrt, aclnnInplaceSqrt, pointwise, [](In x, Out y) { at::cpu::sqrt_out(y, x); });
SIM_TWINS(aclnnTan, aclnnInplaceTan, pointwise, [](In x, Out y) { at::cpu::tan_out(y, x); });
SIM_TWINS(aclnnTanh, aclnnInplaceTanh, pointwise, [](In x, Out y) { at::cpu::tanh_out(y, x); });
SIM_OP(aclnnTrunc, pointwise, [](In x, Out y) { at::cpu::trunc_out(y, x); });

SIM_OP(aclnnAbs, broadcasts, [](In x, Out y) { at::abs_out(y, x); });
SIM_OP(aclnnAngleV2, broadcasts, [](In x, Out y) { at::angle_out(y, x); });
SIM_OP(aclnnBitwiseNot, pointwise, [](In x, Out y) { at::bitwise_not_out(y, x); });
SIM_OP(aclnnLogit, pointwise, [](In x, double eps, Out y) { at::logit_out(y, x, logit_eps(eps)); });
SIM_OP(aclnnLogitGrad, pointwise, [](In x, In dy, double eps, Out dx) {
  at::logit_backward_out(dx, dy, x, logit_eps(eps));
});
SIM_TWINS(aclnnNanToNum, aclnnInplaceNanToNum, pointwise, [](In x, float nan, float high, float low, Out y) {
  at::nan_to_num_out(y, x, nan, high, low);
});
SIM_TWINS(aclnnRoundDecimals, aclnnInplaceRoundDecimals, pointwise, [](In x, int64_t decimals, Out y) {
  decimals ? at::round_out(y, x, decimals) : at::round_out(y, x);
});
SIM_OP(aclnnSign, pointwise, [](In x, Out y) { at::sgn_out(y, x); });

SIM_OP(aclnnIsFinite, broadcasts, [](In x, Out y) { store(y, at::isfinite(x)); });
SIM_OP(aclnnIsNegInf, broadcasts, [](In x, Out y) { at::isneginf_out(y, x); });
SIM_OP(aclnnIsPosInf, broadcasts, [](In x, Out y) { at::isposinf_out(y, x); });
SIM_TWINS(aclnnLogicalNot, aclnnInplaceLogicalNot, broadcasts, [](In x, Out y) { at::logical_not_out(y, x); });
SIM_OP(aclnnSignbit, broadcasts, [](In x, Out y) { at::signbit_out(y, x); });
// clang-format on

}  // namespace npusim
