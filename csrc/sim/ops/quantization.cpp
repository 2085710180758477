// Fake quantization.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

void per_tensor(In x, In scale, In zero, float enabled, int64_t low, int64_t high, Out y, Out inside) {
  store({y, inside}, at::_fake_quantize_per_tensor_affine_cachemask_tensor_qparams(
                         x, scale, zero, at::full({1}, enabled >= 1, at::kLong), low, high));
}

void per_channel(In x, In scale, In zero, int64_t axis, int64_t low, int64_t high, Out y, Out inside) {
  store({y, inside}, at::fake_quantize_per_channel_affine_cachemask(x, scale, zero, axis, low, high));
}

}  // namespace

SIM_OP(aclnnFakeQuantPerTensorAffineCachemask, any_shape, per_tensor);
SIM_OP(aclnnFakeQuantPerChannelAffineCachemask, any_shape, per_channel);

}  // namespace npusim
