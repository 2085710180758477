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

template <at::Tensor& (*kFunction)(Out, In)>
void unary(Ins xs, Outs ys) {
  each(ys, [&](Out y, size_t i) { kFunction(y, xs[i]); });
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
SIM_OP(aclnnForeachAbs, same_lists, unary<at::abs_out>);
SIM_OP(aclnnForeachAcos, same_lists, unary<at::acos_out>);
SIM_OP(aclnnForeachAsin, same_lists, unary<at::asin_out>);
SIM_OP(aclnnForeachAtan, same_lists, unary<at::atan_out>);
SIM_OP(aclnnForeachCos, same_lists, unary<at::cos_out>);
SIM_OP(aclnnForeachCosh, same_lists, unary<at::cosh_out>);
SIM_OP(aclnnForeachErf, same_lists, unary<at::erf_out>);
SIM_OP(aclnnForeachErfc, same_lists, unary<at::erfc_out>);
SIM_OP(aclnnForeachExp, same_lists, unary<at::exp_out>);
SIM_OP(aclnnForeachExpm1, same_lists, unary<at::expm1_out>);
SIM_OP(aclnnForeachLog, same_lists, unary<at::log_out>);
SIM_OP(aclnnForeachLog10, same_lists, unary<at::log10_out>);
SIM_OP(aclnnForeachLog1p, same_lists, unary<at::log1p_out>);
SIM_OP(aclnnForeachLog2, same_lists, unary<at::log2_out>);
SIM_OP(aclnnForeachNeg, same_lists, unary<at::neg_out>);
SIM_OP(aclnnForeachReciprocal, same_lists, unary<at::reciprocal_out>);
SIM_OP(aclnnForeachSigmoid, same_lists, unary<at::sigmoid_out>);
SIM_OP(aclnnForeachSign, same_lists, unary<at::sign_out>);
SIM_OP(aclnnForeachSin, same_lists, unary<at::sin_out>);
SIM_OP(aclnnForeachSinh, same_lists, unary<at::sinh_out>);
SIM_OP(aclnnForeachSqrt, same_lists, unary<at::sqrt_out>);
SIM_OP(aclnnForeachTan, same_lists, unary<at::tan_out>);
SIM_OP(aclnnForeachTanh, same_lists, unary<at::tanh_out>);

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
