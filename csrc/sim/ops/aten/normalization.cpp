// Layer, group and batch norm. Statistics and parameters compute in float32 whatever the input is.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

at::Tensor dense(In tensor) {
  return tensor.defined() ? wide(tensor).contiguous() : tensor;
}

// The stride of a dimension of size 1 means nothing, but ATen's batch norm picks its layout by it, and is then wrong.
at::Tensor packed(In tensor, at::MemoryFormat format) {
  const at::Tensor result = tensor.contiguous(format);
  return result.suggest_memory_format() == format ? result : at::empty_like(result, format).copy_(result);
}

Shape layer_statistics(Call& call, In self, Ints shape, In weight, In bias) {
  TORCH_CHECK(
      !shape.empty() && self.dim() >= std::ssize(shape) && self.sizes().slice(self.dim() - shape.size()) == shape,
      "an input of shape ", self.sizes(), " does not end in the normalized shape ", shape);
  expect_shape(call, weight, shape);
  expect_shape(call, bias, shape);
  return concat(leading(self, std::ssize(shape)), Shape(shape.size(), 1));
}

Results layer_norm_results(Call& call, In self, Ints shape, In weight, In bias) {
  const Result statistic = fractional(layer_statistics(call, self, shape, weight, bias));
  return several(self, statistic, statistic);
}

auto layer_norm(In self, Ints shape, In weight, In bias, double eps) {
  return at::cpu::native_layer_norm(wide(self), shape, wide(weight), wide(bias), eps);
}

// The gradients of an input and of its two parameters, given `count` of each saved statistic.
Results norm_gradients(Call& call, In grad, In self, In mean, In rstd, int64_t count, Ints parameter, Mask wanted) {
  expect_numel(call, mean, count);
  expect_numel(call, rstd, count);
  return several(if_wanted(wanted[0], gradient(call, self, grad, self.sizes())),
                 if_wanted(wanted[1], fractional(parameter)), if_wanted(wanted[2], fractional(parameter)));
}

Shape group_statistics(Call& call, In self, In weight, int64_t n, int64_t c, int64_t plane, int64_t groups) {
  TORCH_CHECK(groups > 0 && c % groups == 0, c, " channels do not make ", groups, " groups");
  expect_numel(call, self, n * c * plane);
  expect_numel(call, weight, c);
  return {n, groups};
}

Results group_norm_results(Call& call, In self, In weight, In bias, int64_t n, int64_t c, int64_t plane,
                           int64_t groups) {
  const Result statistic = fractional(group_statistics(call, self, weight, n, c, plane, groups));
  expect_numel(call, bias, c);
  return several(self, statistic, statistic);
}

int64_t channels(Call& call, In self, std::initializer_list<at::Tensor> parameters) {
  TORCH_CHECK(self.dim() >= 2, "the input needs a dimension of channels");
  for (In parameter : parameters) expect_numel(call, parameter, self.size(1));
  return self.size(1);
}

Results batch_norm_results(Call& call, In self, In weight, In bias, In running_mean, In running_var, bool training) {
  TORCH_CHECK(training || (running_mean.defined() && running_var.defined()), "evaluation needs running statistics");
  const Result statistic = fractional({channels(call, self, {weight, bias, running_mean, running_var})});
  return several(statistic, statistic, self, statistic, statistic);
}

Results batch_norm_gradients(Call& call, In grad, In self, In weight, In mean, In spread, Mask wanted) {
  TORCH_CHECK(mean.defined() && spread.defined(), "the statistics of the forward pass are missing");
  const int64_t count = channels(call, self, {weight});
  return norm_gradients(call, grad, self, mean, spread, count, count, wanted);
}

// ATen takes a half-precision input as it is, provided that a float32 parameter comes with it.
at::Tensor scale_for(In self, In weight) {
  return weight.defined() ? dense(weight) : at::ones({self.size(1)}, at::toOpMathType(self.scalar_type()));
}

void batch_norm(In self, In weight, In bias, In running_mean, In running_var, bool training, double momentum,
                double eps, Out out, In mean, In rstd) {
  const at::Tensor scale = scale_for(self, weight), means = dense(running_mean), variances = dense(running_var);
  at::Tensor batch_mean = at::empty({self.size(1)}, scale.options()), batch_rstd = at::empty_like(batch_mean);
  const at::MemoryFormat format = self.suggest_memory_format();
  const bool direct = out.strides() == self.strides() && out.is_contiguous(format) && out.dtype() == self.dtype();
  at::Tensor result = direct ? out : at::empty_like(self, format);
  at::native_batch_norm_out(result, batch_mean, batch_rstd, packed(self, format), scale, dense(bias), means, variances,
                            training, momentum, eps);
  if (!direct) store(out, result);
  if (training)
    return store({mean, rstd, running_mean, running_var}, std::tuple(batch_mean, batch_rstd, means, variances));
  store({mean, rstd}, std::tuple(means, (variances + eps).rsqrt()));
}

}  // namespace

SIM_OP(aclnnLayerNorm,
       (In self, Ints shape, OptionalIn weight, OptionalIn bias, double eps, Out out, OptionalOut mean,
        OptionalOut rstd),
       layer_norm_results(call, self, shape, weight, bias),
       store({out, mean, rstd}, layer_norm(self, shape, weight, bias, eps)));
SIM_OP(aclnnFastLayerNorm,
       (In self, Ints shape, OptionalIn weight, OptionalIn bias, double eps, Out out, OptionalOut mean,
        OptionalOut rstd),
       layer_norm_results(call, self, shape, weight, bias),
       store({out, mean, rstd}, layer_norm(self, shape, weight, bias, eps)));
SIM_OP(aclnnLayerNormBackward,
       (In grad, In self, Ints shape, In mean, In rstd, OptionalIn weight, OptionalIn bias, Mask wanted,
        OptionalOut grad_input, OptionalOut grad_weight, OptionalOut grad_bias),
       norm_gradients(call, grad, self, mean, rstd,
                      c10::multiply_integers(layer_statistics(call, self, shape, weight, bias)), shape, wanted),
       store({grad_input, grad_weight, grad_bias},
             at::native_layer_norm_backward(wide(grad), wide(self), shape, dense(mean), dense(rstd), wide(weight),
                                            wide(bias), {wanted[0], wanted[1], wanted[2]})));

SIM_OP(aclnnGroupNorm,
       (In self, OptionalIn weight, OptionalIn bias, int64_t n, int64_t c, int64_t plane, int64_t groups, double eps,
        Out out, Out mean, Out rstd),
       group_norm_results(call, self, weight, bias, n, c, plane, groups),
       store({out, mean, rstd},
             at::native_group_norm(dense(self), dense(weight), dense(bias), n, c, plane, groups, eps)));
SIM_OP(aclnnGroupNormBackward,
       (In grad, In self, In mean, In rstd, OptionalIn weight, int64_t n, int64_t c, int64_t plane, int64_t groups,
        Mask wanted, OptionalOut grad_input, OptionalOut grad_weight, OptionalOut grad_bias),
       norm_gradients(call, grad, self, mean, rstd,
                      c10::multiply_integers(group_statistics(call, self, weight, n, c, plane, groups)), c, wanted),
       const at::Tensor scale = weight.defined() ? dense(weight) : at::ones({c}, dense(mean).options());
       store({grad_input, grad_weight, grad_bias},
             at::native_group_norm_backward(dense(grad), dense(self), dense(mean), dense(rstd), scale, n, c, plane,
                                            groups, {wanted[0], wanted[1], wanted[2]})));

SIM_OP(aclnnBatchNorm,
       (In self, OptionalIn weight, OptionalIn bias, OptionalInOut running_mean, OptionalInOut running_var,
        bool training, double momentum, double eps, Out out, OptionalOut mean, OptionalOut rstd),
       batch_norm_results(call, self, weight, bias, running_mean, running_var, training),
       batch_norm(self, weight, bias, running_mean, running_var, training, momentum, eps, out, mean, rstd));
SIM_OP(aclnnBatchNormBackward,
       (In grad, In self, OptionalIn weight, OptionalIn running_mean, OptionalIn running_var, OptionalIn mean,
        OptionalIn rstd, bool training, double eps, Mask wanted, OptionalOut grad_input, OptionalOut grad_weight,
        OptionalOut grad_bias),
       batch_norm_gradients(call, grad, self, weight, training ? mean : running_mean, training ? rstd : running_var,
                            wanted),
       const at::MemoryFormat format = self.suggest_memory_format();
       store({grad_input, grad_weight, grad_bias},
             at::native_batch_norm_backward(packed(grad, format), packed(self, format), scale_for(self, weight),
                                            dense(running_mean), dense(running_var), dense(mean), dense(rstd), training,
                                            eps, {wanted[0], wanted[1], wanted[2]})));

}  // namespace npusim
