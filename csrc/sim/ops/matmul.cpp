// Matrix products. The last argument, cubeMathType, permits less precision, and the simulator never uses less.
#include <ATen/OpMathType.h>

#include "sim/ops/kernel.h"

namespace npusim {
namespace {

void check_factors(In a, In b) {
  TORCH_CHECK(a.dim() > 0 && b.dim() > 0 && a.size(-1) == b.size(b.dim() > 1 ? -2 : -1), "shapes ", a.sizes(), " and ",
              b.sizes(), " cannot be multiplied");
  const auto computes_in = [](In x) { return at::toOpMathType(x.scalar_type()); };
  TORCH_CHECK(computes_in(a) == computes_in(b), "the factors are ", dtype_name(a.scalar_type()), " and ",
              dtype_name(b.scalar_type()));
}

void mm_rule(Call& call, In a, In b, In y) {
  check_factors(a, b);
  expect_shape(y, {a.size(0), b.size(1)});
  widening(call);
}

void matmul_rule(Call& call, In a, In b) {
  check_factors(a, b);
  if (a.dim() > 2 && b.dim() > 2)
    at::infer_size_dimvector(a.sizes().slice(0, a.dim() - 2), b.sizes().slice(0, b.dim() - 2));
  widening(call);
}

void addmm_rule(Call& call, In x, In a, In b) {
  check_factors(a, b);
  c10::DimVector shape(a.sizes());
  shape.back() = b.size(-1);
  TORCH_CHECK(at::is_expandable_to(x.sizes(), shape), "a tensor of shape ", x.sizes(),
              " cannot be added to a product of shape ", Ints(shape));
  widening(call);
}

void matmul(Call& call, In a, In b, Out y) {
  Widener widen(call);
  widen.into(y, [&](Out out) {
    const bool batched = a.dim() == 3 && b.dim() == 3 && a.size(0) == b.size(0) && out.dim() == 3;
    batched ? void(at::cpu::bmm_out(out, widen(a), widen(b))) : store(out, at::matmul(widen(a), widen(b)));
  });
}

void addmm(Call& call, In x, In a, In b, Value beta, Value alpha, Out y) {
  Widener widen(call);
  widen.into(y, [&](Out out) {
    // For one row, ATen's way of expanding and copying the addend is a tenth of the work.
    const bool one_row = x.dim() == 1 && x.numel() == out.numel() && x.dtype() == out.dtype();
    if (one_row) store(out, x);
    at::cpu::addmm_out(out, one_row ? out : widen(x), widen(a), widen(b), beta, alpha);
  });
}

}  // namespace

// clang-format off
SIM_OP(aclnnMm, mm_rule, [](Call& call, In a, In b, Out y, int8_t) {
  Widener widen(call);
  widen.into(y, [&](Out out) { at::cpu::mm_out(out, widen(a), widen(b)); });
});
SIM_OP(aclnnBatchMatMul, matmul_rule, [](Call& call, In a, In b, Out y, int8_t) { matmul(call, a, b, y); });
SIM_OP(aclnnMatmul, matmul_rule, [](Call& call, In a, In b, Out y, int8_t) { matmul(call, a, b, y); });
SIM_OP(aclnnMv, matmul_rule, [](Call& call, In a, In b, Out y, int8_t) { matmul(call, a, b, y); });
SIM_OP(aclnnDot, matmul_rule, [](Call& call, In a, In b, Out y) { matmul(call, a, b, y); });
SIM_OP(aclnnAddmm, addmm_rule, [](Call& call, In x, In a, In b, Value beta, Value alpha, Out y, int8_t) {
  addmm(call, x, a, b, beta, alpha, y);
});
SIM_OP(aclnnInplaceAddmm, addmm_rule, [](InOut x, In a, In b, Value beta, Value alpha, int8_t) {
  store(x, at::addmm(wide(x), wide(a), wide(b), beta, alpha));
});
SIM_OP(aclnnBaddbmm, addmm_rule, [](Call& call, In x, In a, In b, Value beta, Value alpha, Out y, int8_t) {
  Widener widen(call);
  widen.into(y, [&](Out out) { at::baddbmm_out(out, widen(x), widen(a), widen(b), beta, alpha); });
});
SIM_OP(aclnnAddbmm, any_shape, [](In x, In a, In b, Value beta, Value alpha, Out y, int8_t) {
  store(y, at::addbmm(wide(x), wide(a), wide(b), beta, alpha));
});
SIM_OP(aclnnAddmv, any_shape, [](In x, In a, In b, Value alpha, Value beta, Out y, int8_t) {
  store(y, at::addmv(wide(x), wide(a), wide(b), beta, alpha));
});
SIM_TWINS(aclnnAddr, aclnnInplaceAddr, any_shape, [](In x, In a, In b, Value beta, Value alpha, Out y) {
  store(y, at::addr(x, a, b, beta, alpha));
});
// clang-format on

}  // namespace npusim
