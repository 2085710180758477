// Comparisons and logic.
#include "sim/ops/kernel.h"

namespace npusim {

// clang-format off
SIM_TWINS(aclnnEqTensor, aclnnInplaceEqTensor, broadcasts, [](In a, In b, Out y) { at::cpu::eq_out(y, a, b); });
SIM_TWINS(aclnnEqScalar, aclnnInplaceEqScalar, broadcasts, [](In a, Value b, Out y) { at::cpu::eq_out(y, a, b); });
SIM_TWINS(aclnnNeTensor, aclnnInplaceNeTensor, broadcasts, [](In a, In b, Out y) { at::cpu::ne_out(y, a, b); });
SIM_TWINS(aclnnNeScalar, aclnnInplaceNeScalar, broadcasts, [](In a, Value b, Out y) { at::cpu::ne_out(y, a, b); });
SIM_TWINS(aclnnLtTensor, aclnnInplaceLtTensor, broadcasts, [](In a, In b, Out y) { at::cpu::lt_out(y, a, b); });
SIM_TWINS(aclnnLtScalar, aclnnInplaceLtScalar, broadcasts, [](In a, Value b, Out y) { at::cpu::lt_out(y, a, b); });
SIM_TWINS(aclnnLeTensor, aclnnInplaceLeTensor, broadcasts, [](In a, In b, Out y) { at::cpu::le_out(y, a, b); });
SIM_TWINS(aclnnLeScalar, aclnnInplaceLeScalar, broadcasts, [](In a, Value b, Out y) { at::cpu::le_out(y, a, b); });
SIM_TWINS(aclnnGtTensor, aclnnInplaceGtTensor, broadcasts, [](In a, In b, Out y) { at::cpu::gt_out(y, a, b); });
SIM_TWINS(aclnnGtScalar, aclnnInplaceGtScalar, broadcasts, [](In a, Value b, Out y) { at::cpu::gt_out(y, a, b); });
SIM_TWINS(aclnnGeTensor, aclnnInplaceGeTensor, broadcasts, [](In a, In b, Out y) { at::cpu::ge_out(y, a, b); });
SIM_TWINS(aclnnGeScalar, aclnnInplaceGeScalar, broadcasts, [](In a, Value b, Out y) { at::cpu::ge_out(y, a, b); });
SIM_OP(aclnnLessScalar, broadcasts, [](In a, Value b, Out y) { at::cpu::lt_out(y, a, b); });

SIM_TWINS(aclnnLogicalAnd, aclnnInplaceLogicalAnd, broadcasts, [](In a, In b, Out y) { at::logical_and_out(y, a, b); });
SIM_TWINS(aclnnLogicalOr, aclnnInplaceLogicalOr, broadcasts, [](In a, In b, Out y) { at::logical_or_out(y, a, b); });
SIM_OP(aclnnLogicalXor, broadcasts, [](In a, In b, Out y) { at::logical_xor_out(y, a, b); });

SIM_OP(aclnnEqual, reduces_all, [](In a, In b, Out y) { y.fill_(at::equal(a, b)); });
SIM_OP(aclnnIsClose, broadcasts, [](In a, In b, double rtol, double atol, bool equal_nan, Out y) {
  store(y, at::isclose(a, b, rtol, atol, equal_nan));
});
SIM_OP(aclnnIsInTensorScalar, same_shape, [](In x, Value test, bool unique, bool invert, Out y) {
  at::isin_out(y, x, test, unique, invert);
});
SIM_OP(aclnnIsInScalarTensor, reduces_all, [](Value x, In tests, bool unique, bool invert, Out y) {
  store(y, at::isin(x, tests, unique, invert));
});
// clang-format on

}  // namespace npusim
