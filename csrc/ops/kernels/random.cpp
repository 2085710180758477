#include "ops/kernels/random.h"

#include <ATen/native/DistributionTemplates.h>

#include "generated/random.h"

namespace npu::kernels {
namespace {

namespace templates = at::native::templates;

// ATen's templates check the arguments and settle the bounds, then call these.
template <class>
struct Uniform {
  void operator()(at::TensorIteratorBase& iter, double from, double to, const OptionalGenerator& generator) const {
    const auto [seed, offset] = draw(generator, iter.output());
    NPU_LAUNCH(aclnnInplaceUniform, Out(iter.output()), from, to, seed, offset);
  }
};

template <class>
struct Normal {
  void operator()(Tensor& self, double mean, double std, const OptionalGenerator& generator) const {
    const auto [seed, offset] = draw(generator, self);
    const bool scales_later = float_would_narrow(mean, self) || float_would_narrow(std, self);
    NPU_LAUNCH(aclnnInplaceNormal, Out(self), static_cast<float>(scales_later ? 0 : mean),
               static_cast<float>(scales_later ? 1 : std), seed, offset);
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
    const auto [seed, offset] = draw(generator, iter.output());
    NPU_LAUNCH(aclnnInplaceRandom, Out(iter.output()), from, to, seed, offset);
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
  const auto [seed, offset] = draw(generator, out);
  NPU_LAUNCH(aclnnMultinomial, self, num_samples, replacement, seed, offset, Out(out));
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
