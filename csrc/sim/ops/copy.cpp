// Copies, casts and fills.
#include "sim/ops/kernel.h"
#include "sim/ops/small_loop.h"

namespace npusim {
namespace {

// A copy between overlapping views passes through the workspace, so that it reads nothing that it has written.
void copy_rule(Call& call, In dst, In src) {
  broadcasts(call);
  const Span &a = call.operands()[0].span, &b = call.operands()[1].span;
  if (dst.numel() && a.bytes < b.bytes + b.size && b.bytes < a.bytes + a.size) {
    call.require_workspace(src.numel() * src.itemsize());
  }
}

void copy(Call& call, Out dst, In src) {
  void* staging = call.workspace().bytes;
  if (staging) return void(dst.copy_(at::from_blob(staging, src.sizes(), src.options()).copy_(src)));
  if (small_loop<at::Half>(dst, std::identity(), src)) return;
  same(dst.sizes(), src.sizes()) ? store(dst, src) : void(dst.copy_(src));
}

void cast_rule(In self, Dtype dtype, In out) {
  expect_shape(out, self.sizes());
  TORCH_CHECK(out.scalar_type() == dtype, "the output is ", dtype_name(out.scalar_type()), ", not the dtype asked for");
}

void fill_rule(In self, Value value) {
  at::detail::scalar_tensor_static(value, self.scalar_type(), at::kCPU);  // throws if the value overflows the dtype
}

}  // namespace

SIM_OP(aclnnInplaceCopy, copy_rule, copy);
SIM_OP(aclnnCast, cast_rule, [](In self, Dtype, Out out) { out.copy_(self); });
SIM_OP(aclnnInplaceFillScalar, fill_rule, [](Out self, Value value) { self.fill_(value); });
SIM_OP(aclnnInplaceFillTensor, broadcasts, [](Out self, In value) { self.fill_(value.reshape({})); });
SIM_OP(aclnnInplaceZero, any_shape, [](Out self) { self.zero_(); });
SIM_OP(aclnnInplaceOne, any_shape, [](Out self) { self.fill_(1); });

}  // namespace npusim
