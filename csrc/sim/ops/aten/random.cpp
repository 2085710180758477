// Random numbers. Each operator takes a seed and an offset; the values are not a card's.
#include <ATen/Dispatch.h>
#include <ATen/native/DistributionTemplates.h>

#include "sim/ops/kernel.h"
#include "sim/ops/random_bits.h"

namespace npusim {
namespace {

// A floating-point dtype rounds large integers, so the bounds first move inwards to where none rounds out of the range.
void draw_integers(Out self, int64_t from, int64_t to, const at::Generator& source) {
  if (self.is_floating_point()) {
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, self.scalar_type(), "random_", [&] {
      from = at::native::templates::update_from<scalar_t>(from);
      to = at::native::templates::update_to<scalar_t>(to);
    });
  }
  self.copy_(at::empty_like(self, at::kLong).random_(from, to, source));
}

Result multinomial_result(Call& call, In weights, int64_t count, bool replace) {
  expect_rank(call, weights, 1, 2);
  TORCH_CHECK(count > 0 && (replace || count <= weights.size(-1)), count, " samples cannot be drawn from ",
              weights.size(-1), " categories");
  return shaped(with_size(weights.sizes(), -1, count));
}

Results rrelu_results(Call& call, In self, In noise, bool training) {
  call.leave_unread(noise);
  TORCH_CHECK(!training || noise.numel() == self.numel(), call.describe(noise), " has shape ", noise.sizes(), " where ",
              self.sizes(), " is needed");
  return call.op().in_place ? several(self, noise) : several(noise, self);
}

void rrelu(In self, In noise, Value low, Value high, bool training, const at::Generator& source, Out out) {
  at::Tensor slopes = at::ones_like(self, at::MemoryFormat::Contiguous);
  store(out, at::rrelu_with_noise(self, slopes, low, high, training, source));
  if (noise.numel() == slopes.numel()) store(noise, slopes.view(noise.sizes()));
}

// A bit for each element.
Result dropout_mask(Ints shape) {
  return room_for({(c10::multiply_integers(shape) + 7) / 8}, bit(at::kByte));
}

void draw_mask(double p, int64_t seed, int64_t offset, Out mask) {
  pack_mask(mask, coin_flips(mask.numel() * 8, 1 - p, seed, offset));
}

// In a graph the seed and the offset are tensors, which the client fills before each replay.
Result with_state(Call& call, In seed, In offset, Result result) {
  for (In word : {seed, offset}) expect_numel(call, word, 1);
  return result;
}

at::Generator generator_in(In seed, In offset, int64_t further) {
  return generator(seed.item<int64_t>(), offset.item<int64_t>() + further);
}

// What random_() draws with no bounds: from 0 up to where the dtype stops being exact.
int64_t default_bound(In self) {
  if (self.scalar_type() == at::kBool) return 2;
  if (self.is_floating_point()) {
    return AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, self.scalar_type(), "random_",
                                           [] { return (int64_t{1} << std::numeric_limits<scalar_t>::digits) + 1; });
  }
  return self.itemsize() == 8 ? INT64_MAX : int64_t{1} << (8 * self.itemsize() - self.is_signed());
}

Result dropped_result(In self, In mask) {
  expect_mask_for(mask, self.numel());
  return self;
}

}  // namespace

SIM_OP(aclnnInplaceUniform, (Out self, double from, double to, int64_t seed, int64_t offset), self,
       self.uniform_(from, to, generator(seed, offset)));
SIM_OP(aclnnInplaceNormal, (Out self, float mean, float std, int64_t seed, int64_t offset), self,
       self.normal_(mean, std, generator(seed, offset)));
SIM_OP(aclnnInplaceRandom, (Out self, int64_t from, int64_t to, int64_t seed, int64_t offset), self,
       draw_integers(self, from, to, generator(seed, offset)));
SIM_OP(aclnnInplaceBernoulli, (Out self, Value p, int64_t seed, int64_t offset), self,
       store(self, coin_flips(self.numel(), p.toDouble(), seed, offset).view(self.sizes())));
SIM_OP(aclnnInplaceBernoulliTensor, (Out self, In p, int64_t seed, int64_t offset), broadcast_to(call, self),
       self.bernoulli_(p.clone(), generator(seed, offset)));
SIM_OP(aclnnNormalFloatFloat, (float mean, float std, int64_t seed, int64_t offset, Out out), fractional(out.sizes()),
       out.normal_(mean, std, generator(seed, offset)));
SIM_OP(aclnnNormalFloatTensor, (float mean, In std, int64_t seed, int64_t offset, Out out), pointwise_float(call),
       store(out, at::normal(mean, std, generator(seed, offset))));
SIM_OP(aclnnNormalTensorFloat, (In mean, float std, int64_t seed, int64_t offset, Out out), pointwise_float(call),
       store(out, at::normal(mean, std, generator(seed, offset))));
SIM_OP(aclnnNormalTensorTensor, (In mean, In std, int64_t seed, int64_t offset, Out out), pointwise_float(call),
       store(out, at::normal(mean, std, generator(seed, offset))));
SIM_OP(aclnnRandperm, (int64_t n, int64_t seed, int64_t offset, Out out), shaped({n}),
       store(out, at::randperm(n, generator(seed, offset))));
SIM_OP(aclnnMultinomial, (In self, int64_t count, bool replace, int64_t seed, int64_t offset, IndexOut out),
       multinomial_result(call, self, count, replace),
       store(out, at::multinomial(wide(self), count, replace, generator(seed, offset))));
SIM_TWINS(aclnnRReluWithNoise, aclnnInplaceRReluWithNoise,
          (In self, InOut noise, Value low, Value high, bool training, int64_t seed, int64_t offset, Out out),
          rrelu_results(call, self, noise, training),
          rrelu(self, noise, low, high, training, generator(seed, offset), out));

SIM_OP(aclnnInplaceUniformTensor, (Out self, double from, double to, In seed, In offset, int64_t further),
       with_state(call, seed, offset, self), self.uniform_(from, to, generator_in(seed, offset, further)));
SIM_OP(aclnnInplaceNormalTensor, (Out self, float mean, float std, In seed, In offset, int64_t further),
       with_state(call, seed, offset, self), self.normal_(mean, std, generator_in(seed, offset, further)));
SIM_OP(aclnnInplaceRandomTensor, (Out self, int64_t from, int64_t to, In seed, In offset, int64_t further),
       with_state(call, seed, offset, self), draw_integers(self, from, to, generator_in(seed, offset, further)));
SIM_OP(aclnnInplaceRandomWithoutFromToTensor, (Out self, In seed, In offset, int64_t further),
       with_state(call, seed, offset, self),
       draw_integers(self, 0, default_bound(self), generator_in(seed, offset, further)));
SIM_OP(aclnnMultinomialTensor,
       (In self, int64_t count, bool replace, In seed, In offset, int64_t further, IndexOut out),
       with_state(call, seed, offset, multinomial_result(call, self, count, replace)),
       store(out, at::multinomial(wide(self), count, replace, generator_in(seed, offset, further))));

SIM_OP(aclnnDropoutGenMask, (Ints shape, double p, int64_t seed, int64_t offset, Out mask), dropout_mask(shape),
       draw_mask(p, seed, offset, mask));
SIM_OP(aclnnDropoutGenMaskV2, (Ints shape, double p, int64_t seed, int64_t offset, Dtype dtype, Out mask),
       dropout_mask(shape), draw_mask(p, seed, offset, mask));
SIM_OP(aclnnDropoutGenMaskV2Tensor, (Ints shape, double p, In seed, In offset, int64_t further, Dtype dtype, Out mask),
       with_state(call, seed, offset, dropout_mask(shape)),
       draw_mask(p, seed.item<int64_t>(), offset.item<int64_t>() + further, mask));
SIM_OP(aclnnDropoutDoMask, (In self, In mask, double p, Out out), dropped_result(self, mask),
       at::mul_out(out, self, unpack_mask(mask, 0, self.numel()).view(self.sizes())).mul_(p < 1 ? 1 / (1 - p) : 0));
SIM_OP(aclnnMaskedScale, (In self, In mask, double scale, Out out), alike(call),
       at::mul_out(out, self, mask).mul_(scale));

}  // namespace npusim
