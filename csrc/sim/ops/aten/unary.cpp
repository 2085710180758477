// Pointwise operators of one operand.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

std::optional<double> logit_eps(double eps) {
  return eps < 0 ? std::nullopt : std::optional(eps);
}

// Only the form with no decimals takes integers.
void round_to(Out out, In self, int64_t decimals) {
  if (decimals) {
    at::round_out(out, self, decimals);
  } else {
    at::round_out(out, self);
  }
}

}  // namespace

SIM_TWINS(aclnnAcos, aclnnInplaceAcos, (In self, Out out), pointwise_float(call), at::cpu::acos_out(out, self));
SIM_TWINS(aclnnAcosh, aclnnInplaceAcosh, (In self, Out out), pointwise_float(call), at::cpu::acosh_out(out, self));
SIM_TWINS(aclnnAsin, aclnnInplaceAsin, (In self, Out out), pointwise_float(call), at::cpu::asin_out(out, self));
SIM_TWINS(aclnnAsinh, aclnnInplaceAsinh, (In self, Out out), pointwise_float(call), at::cpu::asinh_out(out, self));
SIM_TWINS(aclnnAtan, aclnnInplaceAtan, (In self, Out out), pointwise_float(call), at::cpu::atan_out(out, self));
SIM_TWINS(aclnnAtanh, aclnnInplaceAtanh, (In self, Out out), pointwise_float(call), at::cpu::atanh_out(out, self));
SIM_TWINS(aclnnCeil, aclnnInplaceCeil, (In self, Out out), pointwise(call), at::cpu::ceil_out(out, self));
SIM_TWINS(aclnnCos, aclnnInplaceCos, (In self, Out out), pointwise_float(call), at::cpu::cos_out(out, self));
SIM_TWINS(aclnnCosh, aclnnInplaceCosh, (In self, Out out), pointwise_float(call), at::cpu::cosh_out(out, self));
SIM_TWINS(aclnnErf, aclnnInplaceErf, (In self, Out out), pointwise_float(call), at::cpu::erf_out(out, self));
SIM_TWINS(aclnnErfc, aclnnInplaceErfc, (In self, Out out), pointwise_float(call), at::cpu::erfc_out(out, self));
SIM_TWINS(aclnnErfinv, aclnnInplaceErfinv, (In self, Out out), pointwise_float(call), at::cpu::erfinv_out(out, self));
SIM_TWINS(aclnnExp, aclnnInplaceExp, (In self, Out out), pointwise_float(call), at::cpu::exp_out(out, self));
SIM_TWINS(aclnnExp2, aclnnInplaceExp2, (In self, Out out), pointwise_float(call), at::cpu::exp2_out(out, self));
SIM_TWINS(aclnnExpm1, aclnnInplaceExpm1, (In self, Out out), pointwise_float(call), at::cpu::expm1_out(out, self));
SIM_TWINS(aclnnFloor, aclnnInplaceFloor, (In self, Out out), pointwise(call), at::cpu::floor_out(out, self));
SIM_TWINS(aclnnFrac, aclnnInplaceFrac, (In self, Out out), pointwise(call), at::cpu::frac_out(out, self));
SIM_TWINS(aclnnLog, aclnnInplaceLog, (In self, Out out), pointwise_float(call), at::cpu::log_out(out, self));
SIM_TWINS(aclnnLog10, aclnnInplaceLog10, (In self, Out out), pointwise_float(call), at::cpu::log10_out(out, self));
SIM_TWINS(aclnnLog1p, aclnnInplaceLog1p, (In self, Out out), pointwise_float(call), at::cpu::log1p_out(out, self));
SIM_TWINS(aclnnLog2, aclnnInplaceLog2, (In self, Out out), pointwise_float(call), at::cpu::log2_out(out, self));
SIM_OP(aclnnNeg, (In self, Out out), pointwise(call), at::cpu::neg_out(out, self));
SIM_TWINS(aclnnReciprocal, aclnnInplaceReciprocal, (In self, Out out), pointwise_float(call),
          at::cpu::reciprocal_out(out, self));
SIM_OP(aclnnRound, (In self, Out out), pointwise(call), at::cpu::round_out(out, self));
SIM_TWINS(aclnnRsqrt, aclnnInplaceRsqrt, (In self, Out out), pointwise_float(call), at::cpu::rsqrt_out(out, self));
SIM_TWINS(aclnnSigmoid, aclnnInplaceSigmoid, (In self, Out out), pointwise_float(call),
          at::cpu::sigmoid_out(out, self));
SIM_TWINS(aclnnSin, aclnnInplaceSin, (In self, Out out), pointwise_float(call), at::cpu::sin_out(out, self));
SIM_TWINS(aclnnSinc, aclnnInplaceSinc, (In self, Out out), pointwise_float(call), at::cpu::sinc_out(out, self));
SIM_TWINS(aclnnSinh, aclnnInplaceSinh, (In self, Out out), pointwise_float(call), at::cpu::sinh_out(out, self));
SIM_TWINS(aclnnSqrt, aclnnInplaceSqrt, (In self, Out out), pointwise_float(call), at::cpu::sqrt_out(out, self));
SIM_TWINS(aclnnTan, aclnnInplaceTan, (In self, Out out), pointwise_float(call), at::cpu::tan_out(out, self));
SIM_TWINS(aclnnTanh, aclnnInplaceTanh, (In self, Out out), pointwise_float(call), at::cpu::tanh_out(out, self));
SIM_OP(aclnnTrunc, (In self, Out out), pointwise(call), at::cpu::trunc_out(out, self));

SIM_OP(aclnnAbs, (In self, Out out), broadcast(call), at::abs_out(out, self));
SIM_OP(aclnnAngleV2, (In self, Out out), broadcast(call), at::angle_out(out, self));
SIM_OP(aclnnBitwiseNot, (In self, Out out), pointwise(call), at::bitwise_not_out(out, self));
SIM_OP(aclnnLogit, (In self, double eps, Out out), pointwise_float(call), at::logit_out(out, self, logit_eps(eps)));
SIM_OP(aclnnLogitGrad, (In self, In grad, double eps, Out grad_input), pointwise_float(call),
       at::logit_backward_out(grad_input, grad, self, logit_eps(eps)));
SIM_TWINS(aclnnNanToNum, aclnnInplaceNanToNum, (In self, float nan, float high, float low, Out out), pointwise(call),
          at::nan_to_num_out(out, self, nan, high, low));
SIM_TWINS(aclnnRoundDecimals, aclnnInplaceRoundDecimals, (In self, int64_t decimals, Out out), pointwise(call),
          round_to(out, self, decimals));
SIM_OP(aclnnSign, (In self, Out out), pointwise(call), at::sgn_out(out, self));

SIM_OP(aclnnIsFinite, (In self, Out out), broadcast(call), store(out, at::isfinite(self)));
SIM_OP(aclnnIsNegInf, (In self, Out out), broadcast(call), at::isneginf_out(out, self));
SIM_OP(aclnnIsPosInf, (In self, Out out), broadcast(call), at::isposinf_out(out, self));
SIM_TWINS(aclnnLogicalNot, aclnnInplaceLogicalNot, (In self, Out out), broadcast(call), at::logical_not_out(out, self));
SIM_OP(aclnnSignbit, (In self, Out out), broadcast(call), at::signbit_out(out, self));

}  // namespace npusim
