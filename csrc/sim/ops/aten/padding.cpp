// Padding. Amounts come in pairs, from the last dimension backwards.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

Shape padded(In self, Ints padding) {
  TORCH_CHECK(padding.size() % 2 == 0 && std::ssize(padding) <= 2 * self.dim(), "the padding ", padding,
              " does not go with a tensor of shape ", self.sizes());
  Shape sizes(self.sizes());
  for (size_t i = 0; i < padding.size(); ++i) sizes[sizes.size() - 1 - i / 2] += padding[i];
  return sizes;
}

// For the padding of exactly `dims` dimensions, of an input with or without a batch.
Shape padded(Call& call, In self, Ints padding, int64_t dims) {
  expect_rank(call, self, dims + 1, dims + 2);
  TORCH_CHECK(std::ssize(padding) == 2 * dims, "the padding is ", padding, " where ", 2 * dims, " values are needed");
  return padded(self, padding);
}

}  // namespace

SIM_OP(aclnnConstantPadNd, (Copied<In> self, Ints padding, Copied<Value> value, Out out),
       shaped(padded(self, padding), self), store(out, at::constant_pad_nd(self, padding, value)));

SIM_ATEN_OP(aclnnReflectionPad1d, (Copied<In> self, Ints padding, Out out), reflection_pad1d, self, padding);
SIM_ATEN_OP(aclnnReflectionPad1dBackward, (In grad, In self, Ints padding, Out grad_input), reflection_pad1d_backward,
            grad, self, padding);
SIM_OP(aclnnReflectionPad2d, (Copied<In> self, Ints padding, Out out), shaped(padded(call, self, padding, 2), self),
       store(out, at::reflection_pad2d(self, padding)));
SIM_OP(aclnnReflectionPad2dBackward, (In grad, In self, Ints padding, Out grad_input),
       gradient(call, self, grad, padded(call, self, padding, 2)),
       store(grad_input, at::reflection_pad2d_backward(wide(grad), wide(self), padding)));
SIM_ATEN_OP(aclnnReflectionPad3d, (Copied<In> self, Ints padding, Out out), reflection_pad3d, self, padding);
SIM_ATEN_OP(aclnnReflectionPad3dBackward, (In grad, In self, Ints padding, Out grad_input), reflection_pad3d_backward,
            grad, self, padding);

SIM_ATEN_OP(aclnnReplicationPad1d, (Copied<In> self, Ints padding, Out out), replication_pad1d, self, padding);
SIM_ATEN_OP(aclnnReplicationPad1dBackward, (In grad, In self, Ints padding, Out grad_input), replication_pad1d_backward,
            grad, self, padding);
SIM_ATEN_OP(aclnnReplicationPad2d, (Copied<In> self, Ints padding, Out out), replication_pad2d, self, padding);
SIM_OP(aclnnReplicationPad2dBackward, (In grad, In self, Ints padding, Out grad_input),
       gradient(call, self, grad, padded(call, self, padding, 2)),
       store(grad_input, at::replication_pad2d_backward(wide(grad), wide(self), padding)));
SIM_ATEN_OP(aclnnReplicationPad3d, (Copied<In> self, Ints padding, Out out), replication_pad3d, self, padding);
SIM_OP(aclnnReplicationPad3dBackward, (In grad, In self, Ints padding, Out grad_input),
       gradient(call, self, grad, padded(call, self, padding, 3)),
       store(grad_input, at::replication_pad3d_backward(wide(grad), wide(self), padding)));

}  // namespace npusim
