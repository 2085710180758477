// Fake quantization.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

Results with_mask(Call& call, In self, In scale, In zero_point, int64_t count) {
  expect_numel(call, scale, count);
  expect_numel(call, zero_point, count);
  return several(self, shaped(self.sizes(), bit(at::kBool)));
}

}  // namespace

SIM_OP(aclnnFakeQuantPerTensorAffineCachemask,
       (In self, In scale, In zero_point, float enabled, int64_t low, int64_t high, Out out, Out inside),
       with_mask(call, self, scale, zero_point, 1),
       store({out, inside}, at::_fake_quantize_per_tensor_affine_cachemask_tensor_qparams(
                                self, scale, zero_point, at::full({1}, enabled >= 1, at::kLong), low, high)));
SIM_OP(aclnnFakeQuantPerChannelAffineCachemask,
       (In self, In scale, In zero_point, int64_t axis, int64_t low, int64_t high, Out out, Out inside),
       with_mask(call, self, scale, zero_point, self.size(axis)),
       store({out, inside}, at::fake_quantize_per_channel_affine_cachemask(self, scale, zero_point, axis, low, high)));

}  // namespace npusim
