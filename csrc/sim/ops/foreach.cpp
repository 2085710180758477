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

void round_off(Out y, In x, int64_t mode) {
  switch (mode) {
    case 1:
      return void(at::round_out(y, x));
    case 2:
      return void(at::floor_out(y, x));
    case 3:
      return void(at::ceil_out(y, x));
    case 5:
      return void(at::trunc_out(y, x));
    case 7:
      return void(at::frac_out(y, x));
    default:
      TORCH_CHECK(false, "rounding mode ", mode, " is not simulated");
  }
}

}  // namespace

// clang-format off
SIM_OP(aclnnForeachAbs, same_lists, [](Ins xs, Outs ys) { each(ys, [&](Out y, size_t i) { at::abs_out(y, xs[i]); }); });
SIM_OP(aclnnForeachAcos, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::acos_out(y, xs[i]); });
});
SIM_OP(aclnnForeachAsin, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::asin_out(y, xs[i]); });
});
SIM_OP(aclnnForeachAtan, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::atan_out(y, xs[i]); });
});
SIM_OP(aclnnForeachCos, same_lists, [](Ins xs, Outs ys) { each(ys, [&](Out y, size_t i) { at::cos_out(y, xs[i]); }); });
SIM_OP(aclnnForeachCosh, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::cosh_out(y, xs[i]); });
});
SIM_OP(aclnnForeachErf, same_lists, [](Ins xs, Outs ys) { each(ys, [&](Out y, size_t i) { at::erf_out(y, xs[i]); }); });
SIM_OP(aclnnForeachErfc, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::erfc_out(y, xs[i]); });
});
SIM_OP(aclnnForeachExp, same_lists, [](Ins xs, Outs ys) { each(ys, [&](Out y, size_t i) { at::exp_out(y, xs[i]); }); });
SIM_OP(aclnnForeachExpm1, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::expm1_out(y, xs[i]); });
});
SIM_OP(aclnnForeachLog, same_lists, [](Ins xs, Outs ys) { each(ys, [&](Out y, size_t i) { at::log_out(y, xs[i]); }); });
SIM_OP(aclnnForeachLog10, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::log10_out(y, xs[i]); });
});
SIM_OP(aclnnForeachLog1p, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::log1p_out(y, xs[i]); });
});
SIM_OP(aclnnForeachLog2, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::log2_out(y, xs[i]); });
});
SIM_OP(aclnnForeachNeg, same_lists, [](Ins xs, Outs ys) { each(ys, [&](Out y, size_t i) { at::neg_out(y, xs[i]); }); });
SIM_OP(aclnnForeachReciprocal, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::reciprocal_out(y, xs[i]); });
});
SIM_OP(aclnnForeachSigmoid, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::sigmoid_out(y, xs[i]); });
});
SIM_OP(aclnnForeachSign, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::sign_out(y, xs[i]); });
});
SIM_OP(aclnnForeachSin, same_lists, [](Ins xs, Outs ys) { each(ys, [&](Out y, size_t i) { at::sin_out(y, xs[i]); }); });
SIM_OP(aclnnForeachSinh, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::sinh_out(y, xs[i]); });
});
SIM_OP(aclnnForeachSqrt, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::sqrt_out(y, xs[i]); });
});
SIM_OP(aclnnForeachTan, same_lists, [](Ins xs, Outs ys) { each(ys, [&](Out y, size_t i) { at::tan_out(y, xs[i]); }); });
SIM_OP(aclnnForeachTanh, same_lists, [](Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::tanh_out(y, xs[i]); });
});

SIM_OP(aclnnForeachAddListV2, same_lists, [](Ins a, Ins b, Value k, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::add_out(y, a[i], b[i], k); });
});
SIM_OP(aclnnForeachAddScalarV2, same_lists, [](Ins a, Value b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::add_out(y, a[i], number(b)); });
});
SIM_OP(aclnnForeachAddScalarList, same_lists, [](Ins a, Values b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::add_out(y, a[i], number(b[i])); });
});
SIM_OP(aclnnForeachSubListV2, same_lists, [](Ins a, Ins b, Value k, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::sub_out(y, a[i], b[i], k); });
});
SIM_OP(aclnnForeachSubScalarV2, same_lists, [](Ins a, Value b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::sub_out(y, a[i], number(b)); });
});
SIM_OP(aclnnForeachSubScalarList, same_lists, [](Ins a, Values b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::sub_out(y, a[i], number(b[i])); });
});
SIM_OP(aclnnForeachMulList, same_lists, [](Ins a, Ins b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::mul_out(y, a[i], b[i]); });
});
SIM_OP(aclnnForeachMulScalarV2, same_lists, [](Ins a, Value b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::mul_out(y, a[i], number(b)); });
});
SIM_OP(aclnnForeachMulScalarList, same_lists, [](Ins a, Values b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::mul_out(y, a[i], number(b[i])); });
});
SIM_OP(aclnnForeachDivList, same_lists, [](Ins a, Ins b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::div_out(y, a[i], b[i]); });
});
SIM_OP(aclnnForeachDivScalarV2, same_lists, [](Ins a, Value b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::div_out(y, a[i], number(b)); });
});
SIM_OP(aclnnForeachDivScalarList, same_lists, [](Ins a, Values b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::div_out(y, a[i], number(b[i])); });
});
SIM_OP(aclnnForeachMaximumList, same_lists, [](Ins a, Ins b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::maximum_out(y, a[i], b[i]); });
});
SIM_OP(aclnnForeachMaximumScalarV2, same_lists, [](Ins a, Value b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::maximum_out(y, a[i], number(b)); });
});
SIM_OP(aclnnForeachMaximumScalarList, same_lists, [](Ins a, Values b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::maximum_out(y, a[i], number(b[i])); });
});
SIM_OP(aclnnForeachMinimumList, same_lists, [](Ins a, Ins b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::minimum_out(y, a[i], b[i]); });
});
SIM_OP(aclnnForeachMinimumScalarV2, same_lists, [](Ins a, Value b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::minimum_out(y, a[i], number(b)); });
});
SIM_OP(aclnnForeachMinimumScalarList, same_lists, [](Ins a, Values b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::minimum_out(y, a[i], number(b[i])); });
});
SIM_OP(aclnnForeachPowList, same_lists, [](Ins a, Ins b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::pow_out(y, a[i], b[i]); });
});
SIM_OP(aclnnForeachPowScalarV2, same_lists, [](Ins a, Value b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::pow_out(y, a[i], b); });
});
SIM_OP(aclnnForeachPowScalarList, same_lists, [](Ins a, Values b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::pow_out(y, a[i], b[i]); });
});
SIM_OP(aclnnForeachPowScalarAndTensor, same_lists, [](Value a, Ins b, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::pow_out(y, a, b[i]); });
});
SIM_OP(aclnnForeachLerpList, same_lists, [](Ins a, Ins b, Ins weights, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::lerp_out(y, a[i], b[i], weights[i]); });
});
SIM_OP(aclnnForeachLerpScalar, same_lists, [](Ins a, Ins b, Value weight, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::lerp_out(y, a[i], b[i], weight); });
});
SIM_OP(aclnnForeachAddcmulScalarV2, same_lists, [](Ins xs, Ins a, Ins b, Value k, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::addcmul_out(y, xs[i], a[i], b[i], k); });
});
SIM_OP(aclnnForeachAddcmulScalarList, same_lists, [](Ins xs, Ins a, Ins b, In k, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::addcmul_out(y, xs[i], a[i], b[i], k[i].item()); });
});
SIM_OP(aclnnForeachAddcdivScalarV2, same_lists, [](Ins xs, Ins a, Ins b, Value k, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::addcdiv_out(y, xs[i], a[i], b[i], k); });
});
SIM_OP(aclnnForeachAddcdivScalarList, same_lists, [](Ins xs, Ins a, Ins b, In k, Outs ys) {
  each(ys, [&](Out y, size_t i) { at::addcdiv_out(y, xs[i], a[i], b[i], k[i].item()); });
});
SIM_OP(aclnnForeachRoundOffNumberV2, same_lists, [](Ins xs, Value mode, Outs ys) {
  each(ys, [&](Out y, size_t i) { round_off(y, xs[i], mode.toLong()); });
});
SIM_OP(aclnnForeachCopy, same_lists, [](Ins xs, Outs ys) { each(ys, [&](Out y, size_t i) { y.copy_(xs[i]); }); });
SIM_OP(aclnnForeachZeroInplace, any_shape, [](Outs ys) { each(ys, [](Out y, size_t) { y.zero_(); }); });
SIM_OP(aclnnForeachNorm, any_shape, [](Ins xs, Value p, Outs ys) {
  each(ys, [&](Out y, size_t i) { store(y, at::linalg_vector_norm(wide(xs.at(i)), p)); });
});
// clang-format on

}  // namespace npusim
