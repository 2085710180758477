// Copies, casts and fills.
#include "sim/ops/kernel.h"
#include "sim/ops/small_loop.h"

namespace npusim {
namespace {

// A copy between overlapping views needs a workspace to pass through.
Result copy_result(Call& call, In self, In src) {
  const Span &a = call.operands()[0].span, &b = call.operands()[1].span;
  if (self.numel() && a.bytes < b.bytes + b.size && b.bytes < a.bytes + a.size) {
    call.require_workspace(src.numel() * src.itemsize());
  }
  return broadcast_to(call, self);
}

void copy(Out self, In src) {
  if (small_loop<at::Half>(self, std::identity(), src)) return;
  if (same(self.sizes(), src.sizes())) return store(self, src);
  self.copy_(src);
}

Result cast_result(In self, Dtype dtype, In out) {
  TORCH_CHECK(out.scalar_type() == dtype, "the output is ", dtype_name(out.scalar_type()), ", not the dtype asked for");
  return shaped(self.sizes());
}

Result fill_result(In self, Value value) {
  at::detail::scalar_tensor_static(value, self.scalar_type(), at::kCPU);  // throws if the value overflows the dtype
  return self;
}

Result fill_with_tensor_result(Call& call, In self, In value) {
  expect_numel(call, value, 1);
  return self;
}

}  // namespace

SIM_OP(aclnnInplaceCopy, (Out self, Copied<In> src), copy_result(call, self, src), copy(self, src));
SIM_OP(aclnnCast, (Copied<In> self, Dtype dtype, Out out), cast_result(self, dtype, out), out.copy_(self));
SIM_OP(aclnnInplaceFillScalar, (Out self, Value value), fill_result(self, value), self.fill_(value));
SIM_OP(aclnnInplaceFillTensor, (Out self, In value), fill_with_tensor_result(call, self, value),
       self.fill_(value.reshape({})));
SIM_OP(aclnnInplaceZero, (Out self), self, self.zero_());
SIM_OP(aclnnInplaceOne, (Out self), self, self.fill_(1));

}  // namespace npusim
