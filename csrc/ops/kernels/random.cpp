#include "ops/kernels/random.h"

#include <ATen/native/DistributionTemplates.h>

#include "generated/random.h"
#include "runtime/capture.h"
#include "runtime/stream.h"

namespace npu::kernels {
namespace {

namespace templates = at::native::templates;

// ATen's templates check the arguments and settle the bounds, then call these.
template <class>
struct Uniform {
  void operator()(at::TensorIteratorBase& iter, double from, double to, const OptionalGenerator& generator) const {
    const Philox p = draw(generator, iter.output());
    if (!p.is_captured())
      NPU_LAUNCH(aclnnInplaceUniform, Out(iter.output()), from, to, p.seed, p.offset);
    else
      NPU_LAUNCH(aclnnInplaceUniformTensor, Out(iter.output()), from, to, p.seed_tensor, p.offset_tensor, p.offset);
  }
};

template <class>
struct Normal {
  void operator()(Tensor& self, double mean, double std, const OptionalGenerator& generator) const {
    const Philox p = draw(generator, self);
    const bool scales_later = float_would_narrow(mean, self) || float_would_narrow(std, self);
    const auto centre = static_cast<float>(scales_later ? 0 : mean),
               spread = static_cast<float>(scales_later ? 1 : std);
    if (!p.is_captured())
      NPU_LAUNCH(aclnnInplaceNormal, Out(self), centre, spread, p.seed, p.offset);
    else
      NPU_LAUNCH(aclnnInplaceNormalTensor, Out(self), centre, spread, p.seed_tensor, p.offset_tensor, p.offset);
    if (scales_later) self.mul_(std).add_(mean);
  }
};

// The upper bound is exclusive and an int64, so the largest int64 is never drawn.
template <class>
struct Integers {
  void operator()(at::TensorIteratorBase& iter, uint64_t range, int64_t from,
                  const OptionalGenerator& generator) const {
    const uint64_t room = static_cast<uint64_t>(INT64_MAX) - static_cast<uint64_t>(from);
    const auto to = static_cast<int64_t>(static_cast<uint64_t>(from) + std::min(range, room));
    const Philox p = draw(generator, iter.output());
    if (!p.is_captured())
      NPU_LAUNCH(aclnnInplaceRandom, Out(iter.output()), from, to, p.seed, p.offset);
    else
      NPU_LAUNCH(aclnnInplaceRandomTensor, Out(iter.output()), from, to, p.seed_tensor, p.offset_tensor, p.offset);
  }

  void operator()(at::TensorIteratorBase& iter, const OptionalGenerator& generator) const {
    (*this)(iter, UINT64_MAX, INT64_MIN, generator);
  }
};

}  // namespace

Philox draw(const OptionalGenerator& generator, const Tensor& out) {
  at::assert_no_internal_overlap(out);
  return next_philox(generator, out.device());
}

bool is_captured(const Tensor& tensor) {
  return capture_of(current_stream(tensor.device().index())) != nullptr;
}

Tensor dropout_mask(const Tensor& model, int64_t count, double keep_probability, const Philox& philox) {
  constexpr int64_t kBlockBits = 128;
  const Tensor mask = shaped({(count + kBlockBits - 1) / kBlockBits * kBlockBits / 8}, model, at::kByte);
  const c10::IntArrayRef shape(count);
  if (!philox.is_captured())
    NPU_LAUNCH(aclnnDropoutGenMaskV2, shape, 1 - keep_probability, philox.seed, philox.offset, model.scalar_type(),
               Out(mask));
  else
    NPU_LAUNCH(aclnnDropoutGenMaskV2Tensor, shape, 1 - keep_probability, philox.seed_tensor, philox.offset_tensor,
               philox.offset, model.scalar_type(), Out(mask));
  return mask;
}

// The operator has no form that a graph can use, but dropout's mask has.
Tensor& bernoulli_float_(Tensor& self, double p, OptionalGenerator generator) {
  TORCH_CHECK(0 <= p && p <= 1, "bernoulli_ expects p to be in [0, 1], but got p=", p);
  const Philox philox = draw(generator, self);
  if (!philox.is_captured()) {
    NPU_LAUNCH(aclnnInplaceBernoulli, Out(self), at::Scalar(p), philox.seed, philox.offset);
    return self;
  }
  const Tensor ones = like(self, at::kFloat).fill_(1), kept = like(ones);
  NPU_LAUNCH(aclnnDropoutDoMask, ones, dropout_mask(ones, ones.numel(), p, philox), 0.0, Out(kept));
  return self.copy_(kept);
}

Tensor open_uniform(const Tensor& self, const OptionalGenerator& generator) {
  const at::ScalarType dtype = self.dtype() == at::kDouble ? at::kDouble : at::kFloat;
  const double half_step = dtype == at::kDouble ? 0x1p-54 : 0x1p-25;
  return like(self, dtype).uniform_(0, 1, generator).clamp_min_(half_step);
}

Tensor& uniform_(Tensor& self, double from, double to, OptionalGenerator generator) {
  return templates::uniform_impl_<Uniform, at::Generator>(self, from, to, std::move(generator));
}

Tensor& normal_(Tensor& self, double mean, double std, OptionalGenerator generator) {
  return templates::normal_impl_<Normal, at::Generator>(self, mean, std, std::move(generator));
}

Tensor normal_tensor_tensor(const Tensor& mean, const Tensor& std, OptionalGenerator generator) {
  return templates::normal_impl<Normal, at::Generator>(mean, std, std::move(generator));
}

Tensor& random_from_(Tensor& self, int64_t from, std::optional<int64_t> to, OptionalGenerator generator) {
  return templates::random_from_to_impl<Integers, at::Generator>(self, from, to, std::move(generator));
}

Tensor& random_(Tensor& self, OptionalGenerator generator) {
  return random_from_(self, 0, std::nullopt, std::move(generator));
}

Tensor multinomial(const Tensor& self, int64_t num_samples, bool replacement, OptionalGenerator generator) {
  TORCH_CHECK(self.dim() == 1 || self.dim() == 2, "prob_dist must be 1 or 2 dim");
  TORCH_CHECK(num_samples > 0, "cannot sample n_sample <= 0 samples");
  c10::DimVector sizes(self.sizes());
  sizes.back() = num_samples;
  const Tensor out = shaped(sizes, self, at::kLong);
  const Philox p = draw(generator, out);
  if (!p.is_captured())
    NPU_LAUNCH(aclnnMultinomial, self, num_samples, replacement, p.seed, p.offset, Out(out));
  else
    NPU_LAUNCH(aclnnMultinomialTensor, self, num_samples, replacement, p.seed_tensor, p.offset_tensor, p.offset,
               Out(out));
  return out;
}

// aclnn's own dropout keeps its mask as bits, and this op has to return it as bool.
std::tuple<Tensor, Tensor> native_dropout(const Tensor& input, double p, std::optional<bool> train) {
  const Tensor mask = at::empty_like(input, at::kBool);
  if (!train.value_or(true)) return {input.clone(), mask.fill_(true)};
  mask.bernoulli_(1 - p);
  return {(input * mask).mul_(p < 1 ? 1 / (1 - p) : 0), mask};
}

Tensor rrelu_with_noise(const Tensor& self, Tensor& noise, const at::Scalar& lower, const at::Scalar& upper,
                        bool training, OptionalGenerator generator) {
  if (!training) return at::leaky_relu(self, (lower.toDouble() + upper.toDouble()) / 2);
  TORCH_CHECK(self.sizes() == noise.sizes(), "noise tensor shape must match self tensor shape");
  return self * noise.uniform_(lower.toDouble(), upper.toDouble(), std::move(generator)).masked_fill_(self > 0, 1);
}

}  // namespace npu::kernels
