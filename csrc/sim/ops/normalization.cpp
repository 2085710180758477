// Layer, group and batch norm. Statistics and parameters compute in float32 whatever the input is.
#include <ATen/native/layer_norm.h>

#include "sim/ops/kernel.h"
#include "sim/ops/small_loop.h"

namespace npusim {
namespace {

void expect_count(In parameter, int64_t count) {
  TORCH_CHECK(!parameter.defined() || parameter.numel() == count, "a parameter has shape ", parameter.sizes(),
              " where ", count, " elements are needed");
}

void layer_norm_rule(In x, Ints shape, OptionalIn weight, OptionalIn bias, double, In y) {
  TORCH_CHECK(x.dim() >= std::ssize(shape) && x.sizes().slice(x.dim() - shape.size()) == shape, "an input of shape ",
              x.sizes(), " does not end in the normalized shape ", shape);
  expect_count(weight, c10::multiply_integers(shape));
  expect_count(bias, c10::multiply_integers(shape));
  expect_shape(y, x.sizes());
}

void layer_norm(In x, Ints shape, OptionalIn weight, OptionalIn bias, double eps, Out y, OptionalOut mean,
                OptionalOut rstd) {
  // For a few rows, making and copying three results is most of the cost. ATen's portable kernel writes in place.
  const auto is_plain = [](In t) { return t.defined() && t.scalar_type() == at::kFloat && t.is_contiguous(); };
  const int64_t width = c10::multiply_integers(shape), rows = width && !shape.empty() ? x.numel() / width : 0;
  if (rows > 0 && x.numel() <= kSmall && is_plain(x) && is_plain(weight) && is_plain(bias) && is_plain(y) &&
      is_plain(mean) && is_plain(rstd) && mean.numel() == rows && rstd.numel() == rows) {
    return decltype(at::native::LayerNormKernel)::DEFAULT(x, weight, bias, rows, width, eps, &y, &mean, &rstd);
  }
  store({y, mean, rstd}, at::cpu::native_layer_norm(wide(x), shape, wide(weight), wide(bias), eps));
}

void layer_norm_backward(In dy, In x, Ints shape, In mean, In rstd, OptionalIn weight, OptionalIn bias, Mask wanted,
                         OptionalOut dx, OptionalOut dweight, OptionalOut dbias) {
  store({dx, dweight, dbias},
        at::native_layer_norm_backward(wide(dy), wide(x), shape, wide(mean).contiguous(), wide(rstd).contiguous(),
                                       wide(weight), wide(bias), {wanted[0], wanted[1], wanted[2]}));
}

at::Tensor dense(In tensor) {
  return tensor.defined() ? wide(tensor).contiguous() : tensor;
}

void group_norm(In x, OptionalIn weight, OptionalIn bias, int64_t n, int64_t c, int64_t plane, int64_t groups,
                double eps, Out y, Out mean, Out rstd) {
  TORCH_CHECK(x.numel() == n * c * plane, "an input of shape ", x.sizes(), " is not N x C x HxW");
  store({y, mean, rstd}, at::native_group_norm(dense(x), dense(weight), dense(bias), n, c, plane, groups, eps));
}

void group_norm_backward(In dy, In x, In mean, In rstd, OptionalIn weight, int64_t n, int64_t c, int64_t plane,
                         int64_t groups, Mask wanted, OptionalOut dx, OptionalOut dweight, OptionalOut dbias) {
  const at::Tensor scale = weight.defined() ? dense(weight) : at::ones({c}, dense(mean).options());
  store({dx, dweight, dbias}, at::native_group_norm_backward(dense(dy), dense(x), dense(mean), dense(rstd), scale, n, c,
                                                             plane, groups, {wanted[0], wanted[1], wanted[2]}));
}

void batch_norm_rule(In x, OptionalIn weight, OptionalIn bias, OptionalIn mean, OptionalIn variance, bool training) {
  TORCH_CHECK(x.dim() >= 2, "the input needs a dimension of channels");
  TORCH_CHECK(training || (mean.defined() && variance.defined()), "evaluation needs running statistics");
  for (In parameter : {weight, bias, mean, variance}) expect_count(parameter, x.size(1));
}

// ATen takes a half-precision input as it is, provided that a float32 parameter comes with it.
at::Tensor scale_for(In x, In weight) {
  return weight.defined() ? dense(weight) : at::ones({x.size(1)}, at::toOpMathType(x.scalar_type()));
}

void batch_norm(In x, OptionalIn weight, OptionalIn bias, OptionalInOut running_mean, OptionalInOut running_variance,
                bool training, double momentum, double eps, Out y, OptionalOut mean, OptionalOut rstd) {
  const at::Tensor scale = scale_for(x, weight), means = dense(running_mean), variances = dense(running_variance);
  at::Tensor batch_mean = at::empty({x.size(1)}, scale.options()), batch_rstd = at::empty_like(batch_mean);
  const bool direct = y.strides() == x.strides() && y.is_contiguous(x.suggest_memory_format());
  at::Tensor result = direct ? y : at::empty_like(x, x.suggest_memory_format());
  at::native_batch_norm_out(result, batch_mean, batch_rstd, x.contiguous(x.suggest_memory_format()), scale, dense(bias),
                            means, variances, training, momentum, eps);
  if (!direct) store(y, result);
  if (training)
    return store({mean, rstd, running_mean, running_variance}, std::tuple(batch_mean, batch_rstd, means, variances));
  store({mean, rstd}, std::tuple(means, (variances + eps).rsqrt()));
}

void batch_norm_backward(In dy, In x, OptionalIn weight, OptionalIn running_mean, OptionalIn running_variance,
                         OptionalIn mean, OptionalIn rstd, bool training, double eps, Mask wanted, OptionalOut dx,
                         OptionalOut dweight, OptionalOut dbias) {
  TORCH_CHECK(training ? mean.defined() && rstd.defined() : running_mean.defined() && running_variance.defined(),
              "the statistics of the forward pass are missing");
  store({dx, dweight, dbias},
        at::native_batch_norm_backward(dy, x, scale_for(x, weight), dense(running_mean), dense(running_variance),
                                       dense(mean), dense(rstd), training, eps, {wanted[0], wanted[1], wanted[2]}));
}

}  // namespace

SIM_OP(aclnnLayerNorm, layer_norm_rule, layer_norm);
SIM_OP(aclnnFastLayerNorm, layer_norm_rule, layer_norm);
SIM_OP(aclnnLayerNormBackward, any_shape, layer_norm_backward);
SIM_OP(aclnnGroupNorm, any_shape, group_norm);
SIM_OP(aclnnGroupNormBackward, any_shape, group_norm_backward);
SIM_OP(aclnnBatchNorm, batch_norm_rule, batch_norm);
SIM_OP(aclnnBatchNormBackward, any_shape, batch_norm_backward);

}  // namespace npusim
