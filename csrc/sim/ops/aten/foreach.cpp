// Operators on lists of tensors.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

void each(Outs outs, c10::function_ref<void(Out, size_t)> compute) {
  for (size_t i = 0; i < outs.size(); ++i) {
    at::Tensor out = outs[i];
    compute(out, i);
  }
}

void each(Ins self, Outs outs, at::Tensor& (*function)(Out, In)) {
  each(outs, [&](Out out, size_t i) { function(out, self[i]); });
}

// `numbers` has one for each tensor. A client that sends a long list in pieces may send all its numbers with each.
Results with_numbers(Call& call, Ins self, In numbers) {
  TORCH_CHECK(numbers.dim() == 1 && numbers.numel() >= std::ssize(self), call.describe(numbers), " has shape ",
              numbers.sizes(), " where a number for each of ", self.size(), " tensors is needed");
  return lists_alike(call);
}

Results norm_results(Ins self, Outs outs) {
  Results results;
  for (size_t i = 0; i < self.size(); ++i) {
    results.push_back(either(i < outs.size() ? outs[i] : at::Tensor(), fractional({}), fractional({1})));
  }
  return results;
}

void round_off(Out y, In x, int64_t mode) {
  switch (mode) {
    case 1:
      at::round_out(y, x);
      break;
    case 2:
      at::floor_out(y, x);
      break;
    case 3:
      at::ceil_out(y, x);
      break;
    case 5:
      at::trunc_out(y, x);
      break;
    case 7:
      at::frac_out(y, x);
      break;
    default:
      TORCH_CHECK(false, note_gap("rounding mode ", mode, " is not simulated"));
  }
}

}  // namespace

SIM_OP(aclnnForeachAbs, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::abs_out));
SIM_OP(aclnnForeachAcos, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::acos_out));
SIM_OP(aclnnForeachAsin, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::asin_out));
SIM_OP(aclnnForeachAtan, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::atan_out));
SIM_OP(aclnnForeachCos, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::cos_out));
SIM_OP(aclnnForeachCosh, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::cosh_out));
SIM_OP(aclnnForeachErf, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::erf_out));
SIM_OP(aclnnForeachErfc, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::erfc_out));
SIM_OP(aclnnForeachExp, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::exp_out));
SIM_OP(aclnnForeachExpm1, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::expm1_out));
SIM_OP(aclnnForeachLog, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::log_out));
SIM_OP(aclnnForeachLog10, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::log10_out));
SIM_OP(aclnnForeachLog1p, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::log1p_out));
SIM_OP(aclnnForeachLog2, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::log2_out));
SIM_OP(aclnnForeachNeg, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::neg_out));
SIM_OP(aclnnForeachReciprocal, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::reciprocal_out));
SIM_OP(aclnnForeachSigmoid, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::sigmoid_out));
SIM_OP(aclnnForeachSign, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::sign_out));
SIM_OP(aclnnForeachSin, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::sin_out));
SIM_OP(aclnnForeachSinh, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::sinh_out));
SIM_OP(aclnnForeachSqrt, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::sqrt_out));
SIM_OP(aclnnForeachTan, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::tan_out));
SIM_OP(aclnnForeachTanh, (Ins self, Outs outs), lists_alike(call), each(self, outs, at::tanh_out));

SIM_OP(aclnnForeachAddListV2, (Ins self, Ins other, Value alpha, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { add_scaled(self[i], other[i], alpha, out); }));
SIM_OP(aclnnForeachAddScalarV2, (Ins self, Value other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::add_out(out, self[i], number(other)); }));
SIM_OP(aclnnForeachAddScalarList, (Ins self, Values other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::add_out(out, self[i], number(other[i])); }));
SIM_OP(aclnnForeachSubListV2, (Ins self, Ins other, Value alpha, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { add_scaled(self[i], other[i], -alpha, out); }));
SIM_OP(aclnnForeachSubScalarV2, (Ins self, Value other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::sub_out(out, self[i], number(other)); }));
SIM_OP(aclnnForeachSubScalarList, (Ins self, Values other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::sub_out(out, self[i], number(other[i])); }));
SIM_OP(aclnnForeachMulList, (Ins self, Ins other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::mul_out(out, self[i], other[i]); }));
SIM_OP(aclnnForeachMulScalarV2, (Ins self, Value other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::mul_out(out, self[i], number(other)); }));
SIM_OP(aclnnForeachMulScalarList, (Ins self, Values other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::mul_out(out, self[i], number(other[i])); }));
SIM_OP(aclnnForeachDivList, (Ins self, Ins other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::div_out(out, self[i], other[i]); }));
SIM_OP(aclnnForeachDivScalarV2, (Ins self, Value other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::div_out(out, self[i], number(other)); }));
SIM_OP(aclnnForeachDivScalarList, (Ins self, Values other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::div_out(out, self[i], number(other[i])); }));
SIM_OP(aclnnForeachMaximumList, (Ins self, Ins other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::maximum_out(out, self[i], other[i]); }));
SIM_OP(aclnnForeachMaximumScalarV2, (Ins self, Value other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::maximum_out(out, self[i], number(other)); }));
SIM_OP(aclnnForeachMaximumScalarList, (Ins self, Values other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::maximum_out(out, self[i], number(other[i])); }));
SIM_OP(aclnnForeachMinimumList, (Ins self, Ins other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::minimum_out(out, self[i], other[i]); }));
SIM_OP(aclnnForeachMinimumScalarV2, (Ins self, Value other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::minimum_out(out, self[i], number(other)); }));
SIM_OP(aclnnForeachMinimumScalarList, (Ins self, Values other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::minimum_out(out, self[i], number(other[i])); }));
SIM_OP(aclnnForeachPowList, (Ins self, Ins other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::pow_out(out, self[i], other[i]); }));
SIM_OP(aclnnForeachPowScalarV2, (Ins self, Value other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::pow_out(out, self[i], other); }));
SIM_OP(aclnnForeachPowScalarList, (Ins self, Values other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::pow_out(out, self[i], other[i]); }));
SIM_OP(aclnnForeachPowScalarAndTensor, (Value self, Ins other, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::pow_out(out, self, other[i]); }));
SIM_OP(aclnnForeachLerpList, (Ins self, Ins other, Ins weights, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::lerp_out(out, self[i], other[i], weights[i]); }));
SIM_OP(aclnnForeachLerpScalar, (Ins self, Ins other, Value weight, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::lerp_out(out, self[i], other[i], weight); }));
SIM_OP(aclnnForeachAddcmulScalarV2, (Ins self, Ins tensor1, Ins tensor2, Value alpha, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::addcmul_out(out, self[i], tensor1[i], tensor2[i], alpha); }));
SIM_OP(aclnnForeachAddcmulScalarList, (Ins self, Ins tensor1, Ins tensor2, In alpha, Outs outs),
       with_numbers(call, self, alpha),
       each(outs, [&](Out out, size_t i) { at::addcmul_out(out, self[i], tensor1[i], tensor2[i], alpha[i].item()); }));
SIM_OP(aclnnForeachAddcdivScalarV2, (Ins self, Ins tensor1, Ins tensor2, Value alpha, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { at::addcdiv_out(out, self[i], tensor1[i], tensor2[i], alpha); }));
SIM_OP(aclnnForeachAddcdivScalarList, (Ins self, Ins tensor1, Ins tensor2, In alpha, Outs outs),
       with_numbers(call, self, alpha),
       each(outs, [&](Out out, size_t i) { at::addcdiv_out(out, self[i], tensor1[i], tensor2[i], alpha[i].item()); }));
SIM_OP(aclnnForeachRoundOffNumberV2, (Ins self, Value mode, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { round_off(out, self[i], mode.toLong()); }));
SIM_OP(aclnnForeachCopy, (Copied<Ins> self, Outs outs), lists_alike(call),
       each(outs, [&](Out out, size_t i) { out.copy_(self[i]); }));
SIM_OP(aclnnForeachZeroInplace, (Outs self), lists_alike(call), each(self, [](Out out, size_t) { out.zero_(); }));
SIM_OP(aclnnForeachNorm, (Ins self, Value p, Outs outs), norm_results(self, outs),
       each(outs, [&](Out out, size_t i) { out.copy_(at::linalg_vector_norm(wide(self[i]), p)); }));

}  // namespace npusim
