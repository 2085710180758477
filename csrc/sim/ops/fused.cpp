// The vendor's fused operators for transformers, other than attention. Each computes in float32 and rounds once.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

constexpr double kFastGeluSlope = 1.702;
constexpr double kMaskedScore = -1e4;

c10::DimVector last_dims(In gamma) {
  c10::DimVector dims(gamma.dim());
  std::iota(dims.begin(), dims.end(), -gamma.dim());
  return dims;
}

void rms_rule(In x, In gamma) {
  TORCH_CHECK(x.is_floating_point() && gamma.dim() > 0 && x.dim() >= gamma.dim() &&
                  x.sizes().slice(x.dim() - gamma.dim()) == gamma.sizes(),
              "the input must be floating point, and its shape ", x.sizes(), " must end in gamma's ", gamma.sizes());
}

void add_rms_rule(In a, In b, In gamma) {
  expect_shape(b, a.sizes());
  rms_rule(a, gamma);
}

void rms_norm(In x, In gamma, double eps, Out y, Out rstd) {
  const at::Tensor scale = wide(x).square().mean(last_dims(gamma), true).add_(eps).rsqrt_();
  store({y, rstd}, std::tuple(wide(x) * scale * gamma, scale));
}

void rms_norm_backward(In dy, In x, In rstd, In gamma, Out dx, Out dgamma) {
  const at::Tensor normalized = wide(x) * rstd, scaled = wide(dy) * gamma;
  store(dx, (scaled - normalized * (scaled * normalized).mean(last_dims(gamma), true)) * rstd);
  store(dgamma, at::sum_to(normalized * dy, gamma.sizes()));
}

// Turns each pair of features by a quarter. Mode 0 pairs the two halves, and mode 1 neighbours.
at::Tensor quarter_turn(In x, int64_t mode) {
  const int64_t pair = mode == 0 ? -2 : -1;
  const auto parts = (mode == 0 ? x.unflatten(-1, {2, -1}) : x.unflatten(-1, {-1, 2})).unbind(pair);
  return at::stack({-parts[1], parts[0]}, pair).flatten(-2);
}

void rotary_rule(Call& call, In x, In, In, int64_t mode) {
  broadcasts(call);
  TORCH_CHECK(mode == 0 || mode == 1, "rotary mode ", mode, " is not simulated");
  TORCH_CHECK(x.size(-1) % 2 == 0, "the last dimension must be even");
}

void rotary(In x, In cos, In sin, int64_t mode, Out y) {
  store(y, wide(x) * cos + quarter_turn(wide(x), mode) * sin);
}

void rotary_v2_rule(Call& call, In x, In cos, In sin, int64_t mode, OptionalIn matrix) {
  TORCH_CHECK(!matrix.defined(), "a rotation matrix is not simulated");
  rotary_rule(call, x, cos, sin, mode);
}

// The input is given only if the gradients of the angles are wanted.
void rotary_backward(In dy, In cos, In sin, OptionalIn x, int64_t mode, Out dx, OptionalOut dcos, OptionalOut dsin) {
  store(dx, wide(dy) * cos - quarter_turn(wide(dy) * sin, mode));
  if (!x.defined()) return;
  store(dcos, at::sum_to(wide(dy) * x, cos.sizes()));
  store(dsin, at::sum_to(wide(dy) * quarter_turn(x, mode), sin.sizes()));
}

void halves_rule(In x, int64_t dim) {
  TORCH_CHECK(x.is_floating_point() && x.size(dim) % 2 == 0, "the input must be floating point, and even in dimension ",
              dim);
}

void swiglu_backward(In dy, In x, int64_t dim, Out dx) {
  const auto half = wide(x).chunk(2, dim);
  store(dx, at::cat({at::silu_backward(wide(dy) * half[1], half[0]), wide(dy) * at::silu(half[0])}, dim));
}

std::string_view gelu_kind(int64_t approximate) {
  TORCH_CHECK(approximate == 0 || approximate == 1, "'approximate' must be 0 (none) or 1 (tanh)");
  return approximate ? "tanh" : "none";
}

void geglu_rule(In x, int64_t dim, int64_t approximate) {
  halves_rule(x, dim);
  gelu_kind(approximate);
}

void geglu(In x, int64_t dim, int64_t approximate, bool left, Out y, Out activated) {
  const auto half = wide(x).chunk(2, dim);
  const at::Tensor gate = at::gelu(half[!left], gelu_kind(approximate));
  store({y, activated}, std::tuple(gate * half[left], gate));
}

void geglu_backward(In dy, In x, In activated, int64_t dim, int64_t approximate, bool left, Out dx) {
  const auto half = wide(x).chunk(2, dim);
  std::array<at::Tensor, 2> grads;
  grads[left] = wide(dy) * activated;
  grads[!left] = at::gelu_backward(wide(dy) * half[left], half[!left], gelu_kind(approximate));
  store(dx, at::cat(grads, dim));
}

void masked_softmax_rule(Call& call, In, In, double, bool triangular) {
  broadcasts(call);
  TORCH_CHECK(!triangular, "fixed_triu_mask is not simulated");
}

}  // namespace

SIM_OP(aclnnRmsNorm, rms_rule, rms_norm);
SIM_OP(aclnnRmsNormGrad, any_shape, rms_norm_backward);
SIM_OP(aclnnAddRmsNorm, add_rms_rule, [](In a, In b, In gamma, double eps, Out y, Out rstd, Out sum) {
  rms_norm(at::add_out(sum, a, b), gamma, eps, y, rstd);
});

SIM_OP(aclnnRotaryPositionEmbedding, rotary_rule, rotary);
SIM_OP(aclnnRotaryPositionEmbeddingV2, rotary_v2_rule,
       [](In x, In cos, In sin, int64_t mode, OptionalIn, Out y) { rotary(x, cos, sin, mode, y); });
SIM_OP(aclnnRotaryPositionEmbeddingGrad, any_shape, rotary_backward);

SIM_OP(aclnnSwiGlu, halves_rule, [](In x, int64_t dim, Out y) {
  const auto half = wide(x).chunk(2, dim);
  store(y, at::silu(half[0]) * half[1]);
});
SIM_OP(aclnnSwiGluGrad, any_shape, swiglu_backward);
SIM_OP(aclnnGeGluV3, geglu_rule, geglu);
SIM_OP(aclnnGeGluV3Backward, any_shape, geglu_backward);

SIM_OP(aclnnFastGelu, pointwise, [](In x, Out y) { store(y, at::silu(wide(x) * kFastGeluSlope) / kFastGeluSlope); });
SIM_OP(aclnnFastGeluBackward, pointwise,
       [](In dy, In x, Out dx) { store(dx, at::silu_backward(wide(dy), wide(x) * kFastGeluSlope)); });

SIM_OP(aclnnScaledMaskedSoftmax, masked_softmax_rule, [](In x, In mask, double scale, bool, Out y) {
  store(y, (wide(x) * scale).masked_fill_(mask.to(at::kBool), kMaskedScore).softmax(-1));
});
SIM_OP(aclnnScaledMaskedSoftmaxBackward, broadcasts, [](In dy, In y, In mask, double scale, bool, Out dx) {
  const at::Tensor grad = at::_softmax_backward_data(wide(dy), wide(y), -1, at::toOpMathType(y.scalar_type()));
  store(dx, grad.mul_(scale).masked_fill_(mask.to(at::kBool), 0));
});

}  // namespace npusim
