// Random numbers. Each operator takes a seed and an offset; the values are not a card's.
#include "sim/ops/kernel.h"
#include "sim/ops/random_bits.h"

namespace npusim {
namespace {

void draw_mask(Ints shape, double p, int64_t seed, int64_t offset, Out mask) {
  TORCH_CHECK(
      mask.scalar_type() == at::kByte && mask.is_contiguous() && mask.numel() * 8 >= c10::multiply_integers(shape),
      "the dropout mask must be contiguous uint8, with a bit for each element");
  pack_mask(mask, coin_flips(mask.numel() * 8, 1 - p, seed, offset));
}

}  // namespace

// clang-format off
SIM_OP(aclnnInplaceUniform, any_shape, [](Out y, double from, double to, int64_t seed, int64_t offset) {
  y.uniform_(from, to, generator(seed, offset));
});
SIM_OP(aclnnInplaceNormal, any_shape, [](Out y, float mean, float std, int64_t seed, int64_t offset) {
  y.normal_(mean, std, generator(seed, offset));
});
SIM_OP(aclnnInplaceRandom, any_shape, [](Out y, int64_t from, int64_t to, int64_t seed, int64_t offset) {
  y.copy_(at::empty_like(y, at::kLong).random_(from, to, generator(seed, offset)));
});
SIM_OP(aclnnInplaceBernoulli, any_shape, [](Out y, Value p, int64_t seed, int64_t offset) {
  store(y, coin_flips(y.numel(), p.toDouble(), seed, offset));
});
SIM_OP(aclnnInplaceBernoulliTensor, broadcasts, [](Out y, In p, int64_t seed, int64_t offset) {
  y.bernoulli_(p.clone(), generator(seed, offset));
});
SIM_OP(aclnnNormalFloatFloat, any_shape, [](float mean, float std, int64_t seed, int64_t offset, Out y) {
  y.normal_(mean, std, generator(seed, offset));
});
SIM_OP(aclnnNormalFloatTensor, broadcasts, [](float mean, In std, int64_t seed, int64_t offset, Out y) {
  store(y, at::normal(mean, std, generator(seed, offset)));
});
SIM_OP(aclnnNormalTensorFloat, broadcasts, [](In mean, float std, int64_t seed, int64_t offset, Out y) {
  store(y, at::normal(mean, std, generator(seed, offset)));
});
SIM_OP(aclnnNormalTensorTensor, broadcasts, [](In mean, In std, int64_t seed, int64_t offset, Out y) {
  store(y, at::normal(mean, std, generator(seed, offset)));
});
SIM_OP(aclnnRandperm, any_shape, [](int64_t n, int64_t seed, int64_t offset, Out y) {
  store(y, at::randperm(n, generator(seed, offset)));
});
SIM_OP(aclnnMultinomial, any_shape, [](In weights, int64_t count, bool replace, int64_t seed, int64_t offset, Out y) {
  store(y, at::multinomial(wide(weights), count, replace, generator(seed, offset)));
});
SIM_TWINS(aclnnRReluWithNoise, aclnnInplaceRReluWithNoise, any_shape,
       [](In x, InOut noise, Value low, Value high, bool training, int64_t seed, int64_t offset, Out y) {
  at::Tensor slopes = at::ones_like(x, at::MemoryFormat::Contiguous);
  store(y, at::rrelu_with_noise(x, slopes, low, high, training, generator(seed, offset)));
  store(noise, slopes);
});

SIM_OP(aclnnDropoutGenMask, any_shape, [](Ints shape, double p, int64_t seed, int64_t offset, Out mask) {
  draw_mask(shape, p, seed, offset, mask);
});
SIM_OP(aclnnDropoutGenMaskV2, any_shape, [](Ints shape, double p, int64_t seed, int64_t offset, Dtype, Out mask) {
  draw_mask(shape, p, seed, offset, mask);
});
SIM_OP(aclnnDropoutDoMask, any_shape, [](In x, In mask, double p, Out y) {
  at::mul_out(y, x, unpack_mask(mask, 0, x.numel()).view(x.sizes())).mul_(p < 1 ? 1 / (1 - p) : 0);
});
SIM_OP(aclnnMaskedScale, same_shape, [](In x, In mask, double scale, Out y) { at::mul_out(y, x, mask).mul_(scale); });
// clang-format on

}  // namespace npusim
