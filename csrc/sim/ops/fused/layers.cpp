// The vendor's fused norms and activations. Each computes in float32 and rounds once.
#include "sim/ops/fused/layers.h"

namespace npusim {
namespace {

constexpr double kFastGeluSlope = 1.702;
constexpr double kMaskedScore = -1e4;

c10::DimVector last_dims(In gamma) {
  c10::DimVector dims(gamma.dim());
  std::iota(dims.begin(), dims.end(), -gamma.dim());
  return dims;
}

Shape rms_statistics(In x, In gamma) {
  TORCH_CHECK(x.is_floating_point() && gamma.dim() > 0 && x.dim() >= gamma.dim() &&
                  x.sizes().slice(x.dim() - gamma.dim()) == gamma.sizes(),
              "the input must be floating point, and its shape ", x.sizes(), " must end in gamma's ", gamma.sizes());
  return concat(leading(x, gamma.dim()), Shape(gamma.dim(), 1));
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

// Its statistics keep a dimension of 1 for each of gamma's.
void layer_norm(In x, In gamma, In beta, double eps, In y, In mean, In rstd) {
  const auto [normed, center, scale] = at::native_layer_norm(x, gamma.sizes(), wide(gamma), wide(beta), eps);
  store({y, mean, rstd}, std::tuple(normed, center.view(mean.sizes()), scale.view(rstd.sizes())));
}

void add_layer_norm(In x1, In x2, In gamma, In beta, In bias, double eps, bool wants_sum, In y, In mean, In rstd,
                    In sum) {
  const at::Tensor x = bias.defined() ? wide(x1) + x2 + bias : wide(x1) + x2;
  layer_norm(x, gamma, beta, eps, y, mean, rstd);
  if (wants_sum) store(sum, x);
}

// Of a statistic of the norm of a sum.
Result statistic_of_sum(Call& call, In x1, In x2, In gamma, In beta) {
  expect_shape(call, x2, x1.sizes());
  expect_shape(call, beta, gamma.sizes());
  return fractional(rms_statistics(x1, gamma));
}

void deep_norm_backward(In dy, In x, In gx, In gamma, In mean, In rstd, double alpha, In dx, In dgx, In dbeta,
                        In dgamma) {
  const at::Tensor weight = wide(gamma);
  const auto [dsum, dweight, dbias] =
      at::native_layer_norm_backward(wide(dy), wide(x) * alpha + gx, gamma.sizes(), mean.contiguous(),
                                     rstd.contiguous(), weight, weight, {true, true, true});
  store({dx, dgx, dbeta, dgamma}, std::tuple(dsum * alpha, dsum, dbias, dweight));
}

Results group_norm_results(Call& call, In x, In gamma, In beta, int64_t groups) {
  TORCH_CHECK(x.dim() >= 2 && groups > 0 && x.size(1) % groups == 0, "the channels of a tensor of shape ", x.sizes(),
              " do not make ", groups, " groups");
  for (In parameter : {gamma, beta}) expect_shape(call, parameter, {x.size(1)});
  return several(x, fractional({x.size(0), groups}), fractional({x.size(0), groups}));
}

void group_norm_silu(In x, In gamma, In beta, int64_t groups, double eps, In y, In mean, In rstd) {
  const auto [normed, center, scale] =
      at::native_group_norm(wide(x).contiguous(), wide(gamma), wide(beta), x.size(0), x.size(1),
                            c10::multiply_integers(x.sizes().slice(2)), groups, eps);
  store({y, mean, rstd}, std::tuple(at::silu(normed), center, scale));
}

void swiglu_backward(In dy, In x, int64_t dim, Out dx) {
  const auto half = wide(x).chunk(2, dim);
  store(dx, at::cat({at::silu_backward(wide(dy) * half[1], half[0]), wide(dy) * at::silu(half[0])}, dim));
}

std::string_view gelu_kind(int64_t approximate) {
  TORCH_CHECK(approximate == 0 || approximate == 1, "'approximate' must be 0 (none) or 1 (tanh)");
  return approximate ? "tanh" : "none";
}

Results geglu_results(In x, int64_t dim, int64_t approximate) {
  gelu_kind(approximate);
  return several(fractional(halved(x, dim)), fractional(halved(x, dim)));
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

Result masked_softmax_result(Call& call, In x, In mask, bool triangular) {
  TORCH_CHECK(!triangular, note_gap("fixed_triu_mask is not simulated"));
  expect_broadcasts(call, mask, x.sizes());
  return x;
}

Results rms_norm_gradients(Call& call, In grad, In self, In rstd, In gamma) {
  expect_shape(call, rstd, rms_statistics(self, gamma));
  return several(gradient(call, self, grad, self.sizes()), gamma);
}

Results add_layer_norm_results(Call& call, In x1, In x2, In gamma, In beta, In bias, bool wants_sum) {
  expect_rank(call, gamma, 1, 1);
  expect_broadcasts(call, bias, x1.sizes());
  const Result statistic = statistic_of_sum(call, x1, x2, gamma, beta);
  return several(x1, statistic, statistic, if_wanted(wants_sum, x1));
}

Results deep_norm_gradients(Call& call, In grad, In self, In gx, In gamma, In mean, In rstd) {
  expect_shape(call, mean, statistic_of_sum(call, self, gx, gamma, gamma).sizes);
  expect_shape(call, rstd, mean.sizes());
  return several(gradient(call, self, grad, self.sizes()), gx, gamma, gamma);
}

Result geglu_gradient(Call& call, In grad, In self, In activated, int64_t dim, int64_t approximate) {
  expect_shape(call, activated, grad.sizes());
  return gradient(call, self, grad, geglu_results(self, dim, approximate)[0].sizes);
}

}  // namespace

at::Tensor fast_gelu(In x) {
  return at::silu(x * kFastGeluSlope) / kFastGeluSlope;
}

SIM_FUSED_OP(aclnnRmsNorm, (In self, In gamma, double eps, Out out, Out rstd),
             several(self, fractional(rms_statistics(self, gamma))), rms_norm(self, gamma, eps, out, rstd));
SIM_FUSED_OP(aclnnRmsNormGrad, (In grad, In self, In rstd, In gamma, Out grad_input, Out grad_gamma),
             rms_norm_gradients(call, grad, self, rstd, gamma),
             rms_norm_backward(grad, self, rstd, gamma, grad_input, grad_gamma));
SIM_FUSED_OP(aclnnAddRmsNorm, (In x1, In x2, In gamma, double eps, Out out, Out rstd, Out sum),
             several(x1, statistic_of_sum(call, x1, x2, gamma, {}), x1),
             rms_norm(at::add_out(sum, x1, x2), gamma, eps, out, rstd));
SIM_FUSED_OP(aclnnInplaceAddRmsNorm, (InOut x1, InOut x2, In gamma, double eps, Out rstd),
             several(x1, x2, statistic_of_sum(call, x1, x2, gamma, {})), rms_norm(x2.add_(x1), gamma, eps, x1, rstd));
SIM_FUSED_OP(aclnnGemmaRmsNorm, (In self, In gamma, double eps, Out out, Out rstd),
             several(self, fractional(rms_statistics(self, gamma))), rms_norm(self, wide(gamma) + 1, eps, out, rstd));

SIM_FUSED_OP(aclnnAddLayerNorm,
             (In x1, In x2, In gamma, In beta, OptionalIn bias, double eps, bool wants_sum, Out out, Out mean, Out rstd,
              Out sum),
             add_layer_norm_results(call, x1, x2, gamma, beta, bias, wants_sum),
             add_layer_norm(x1, x2, gamma, beta, bias, eps, wants_sum, out, mean, rstd, sum));
SIM_FUSED_OP(aclnnDeepNorm, (In self, In gx, In beta, In gamma, double alpha, double eps, Out mean, Out rstd, Out out),
             several(statistic_of_sum(call, self, gx, gamma, beta), statistic_of_sum(call, self, gx, gamma, beta),
                     self),
             layer_norm(wide(self) * alpha + gx, gamma, beta, eps, out, mean, rstd));
SIM_FUSED_OP(aclnnDeepNormGrad,
             (In grad, In self, In gx, In gamma, In mean, In rstd, double alpha, Out grad_input, Out grad_gx,
              Out grad_beta, Out grad_gamma),
             deep_norm_gradients(call, grad, self, gx, gamma, mean, rstd),
             deep_norm_backward(grad, self, gx, gamma, mean, rstd, alpha, grad_input, grad_gx, grad_beta, grad_gamma));
SIM_FUSED_OP(aclnnGroupNormSilu,
             (In self, OptionalIn gamma, OptionalIn beta, int64_t groups, double eps, Out out, Out mean, Out rstd),
             group_norm_results(call, self, gamma, beta, groups),
             group_norm_silu(self, gamma, beta, groups, eps, out, mean, rstd));

SIM_FUSED_OP(aclnnSwiGlu, (In self, int64_t dim, Out out), fractional(halved(self, dim)),
             const auto half = wide(self).chunk(2, dim);
             store(out, at::silu(half[0]) * half[1]));
SIM_FUSED_OP(aclnnSwiGluGrad, (In grad, In self, int64_t dim, Out grad_input),
             gradient(call, self, grad, halved(self, dim)), swiglu_backward(grad, self, dim, grad_input));
SIM_FUSED_OP(aclnnGeGluV3, (In self, int64_t dim, int64_t approximate, bool left, Out out, Out activated),
             geglu_results(self, dim, approximate), geglu(self, dim, approximate, left, out, activated));
SIM_FUSED_OP(aclnnGeGluV3Backward,
             (In grad, In self, In activated, int64_t dim, int64_t approximate, bool left, Out grad_input),
             geglu_gradient(call, grad, self, activated, dim, approximate),
             geglu_backward(grad, self, activated, dim, approximate, left, grad_input));

SIM_FUSED_OP(aclnnGeluMul, (In self, Text approximate, Out out), fractional(halved(self, -1)),
             const auto half = wide(self).chunk(2, -1);
             store(out, at::gelu(half[0], approximate) * half[1]));
SIM_FUSED_OP(aclnnFastGelu, (In self, Out out), pointwise_float(call), store(out, fast_gelu(wide(self))));
SIM_FUSED_OP(aclnnFastGeluBackward, (In grad, In self, Out grad_input), pointwise_float(call),
             store(grad_input, at::silu_backward(wide(grad), wide(self) * kFastGeluSlope)));

SIM_FUSED_OP(aclnnScaledMaskedSoftmax, (In self, In mask, double scale, bool triangular, Out out),
             masked_softmax_result(call, self, mask, triangular),
             store(out, (wide(self) * scale).masked_fill_(mask.to(at::kBool), kMaskedScore).softmax(-1)));
SIM_FUSED_OP(aclnnScaledMaskedSoftmaxBackward,
             (In grad, In output, In mask, double scale, bool triangular, Out grad_input),
             gradient(call, output, grad, masked_softmax_result(call, output, mask, triangular).sizes),
             const at::Tensor slope = at::_softmax_backward_data(wide(grad), wide(output), -1,
                                                                 at::toOpMathType(output.scalar_type()));
             store(grad_input, slope.mul_(scale).masked_fill_(mask.to(at::kBool), 0)));

}  // namespace npusim
