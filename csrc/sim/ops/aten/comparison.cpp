// Comparisons and logic.
#include "sim/ops/kernel.h"

namespace npusim {

SIM_TWINS(aclnnEqTensor, aclnnInplaceEqTensor, (In self, In other, Out out), broadcast(call),
          at::cpu::eq_out(out, self, other));
SIM_TWINS(aclnnEqScalar, aclnnInplaceEqScalar, (In self, Value other, Out out), broadcast(call),
          at::cpu::eq_out(out, self, other));
SIM_TWINS(aclnnNeTensor, aclnnInplaceNeTensor, (In self, In other, Out out), broadcast(call),
          at::cpu::ne_out(out, self, other));
SIM_TWINS(aclnnNeScalar, aclnnInplaceNeScalar, (In self, Value other, Out out), broadcast(call),
          at::cpu::ne_out(out, self, other));
SIM_TWINS(aclnnLtTensor, aclnnInplaceLtTensor, (In self, In other, Out out), broadcast(call),
          at::cpu::lt_out(out, self, other));
SIM_TWINS(aclnnLtScalar, aclnnInplaceLtScalar, (In self, Value other, Out out), broadcast(call),
          at::cpu::lt_out(out, self, other));
SIM_TWINS(aclnnLeTensor, aclnnInplaceLeTensor, (In self, In other, Out out), broadcast(call),
          at::cpu::le_out(out, self, other));
SIM_TWINS(aclnnLeScalar, aclnnInplaceLeScalar, (In self, Value other, Out out), broadcast(call),
          at::cpu::le_out(out, self, other));
SIM_TWINS(aclnnGtTensor, aclnnInplaceGtTensor, (In self, In other, Out out), broadcast(call),
          at::cpu::gt_out(out, self, other));
SIM_TWINS(aclnnGtScalar, aclnnInplaceGtScalar, (In self, Value other, Out out), broadcast(call),
          at::cpu::gt_out(out, self, other));
SIM_TWINS(aclnnGeTensor, aclnnInplaceGeTensor, (In self, In other, Out out), broadcast(call),
          at::cpu::ge_out(out, self, other));
SIM_TWINS(aclnnGeScalar, aclnnInplaceGeScalar, (In self, Value other, Out out), broadcast(call),
          at::cpu::ge_out(out, self, other));
SIM_OP(aclnnLessScalar, (In self, Value other, Out out), broadcast(call), at::cpu::lt_out(out, self, other));

SIM_TWINS(aclnnLogicalAnd, aclnnInplaceLogicalAnd, (In self, In other, Out out), broadcast(call),
          at::logical_and_out(out, self, other));
SIM_TWINS(aclnnLogicalOr, aclnnInplaceLogicalOr, (In self, In other, Out out), broadcast(call),
          at::logical_or_out(out, self, other));
SIM_OP(aclnnLogicalXor, (In self, In other, Out out), broadcast(call), at::logical_xor_out(out, self, other));

SIM_OP(aclnnEqual, (In self, In other, Out out), either(out, shaped({}), shaped({1})),
       out.fill_(at::equal(self, other)));
SIM_OP(aclnnIsClose, (In self, In other, double rtol, double atol, bool equal_nan, Out out), broadcast(call),
       store(out, at::isclose(self, other, rtol, atol, equal_nan)));
SIM_OP(aclnnIsInTensorScalar, (In self, Value test, bool unique, bool invert, Out out),
       shaped(self.sizes(), bit(at::kBool)), at::isin_out(out, self, test, unique, invert));
SIM_OP(aclnnIsInScalarTensor, (Value self, In tests, bool unique, bool invert, Out out), shaped({}),
       store(out, at::isin(self, tests, unique, invert)));

}  // namespace npusim
