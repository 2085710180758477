#include "ops/kernels/normalization.h"

#include <ATen/native/layer_norm.h>

#include "generated/normalization.h"

namespace npu::kernels {
namespace {

// Layer and batch norm give the gradients of their parameters in float32. This rounds one to its parameter's dtype.
Tensor rounded(const Tensor& grad, OptionalTensor parameter, const Tensor& input) {
  return grad.defined() ? grad.to(parameter_dtype(input, parameter)) : grad;
}

}  // namespace

std::tuple<Tensor, Tensor, Tensor> native_layer_norm(const Tensor& input, c10::IntArrayRef normalized_shape,
                                                     OptionalTensor weight, OptionalTensor bias, double eps) {
  at::native::_check_layer_norm_inputs(input, normalized_shape, weight.value_or(Tensor()), bias.value_or(Tensor()));
  c10::DimVector stats_shape(input.sizes());
  std::fill(stats_shape.end() - normalized_shape.size(), stats_shape.end(), 1);
  const Tensor out = like(input), mean = shaped(stats_shape, input, stats_dtype(input)), rstd = like(mean);
  NPU_LAUNCH(aclnnLayerNorm, input, normalized_shape, weight, bias, eps, Out(out), Out(mean), Out(rstd));
  return {out, mean, rstd};
}

std::tuple<Tensor, Tensor, Tensor> native_layer_norm_backward(const Tensor& grad_out, const Tensor& input,
                                                              c10::IntArrayRef normalized_shape, const Tensor& mean,
                                                              const Tensor& rstd, OptionalTensor weight,
                                                              OptionalTensor bias, std::array<bool, 3> output_mask) {
  const auto grad_of = [](OptionalTensor parameter, bool wanted) {
    return wanted && is_given(parameter) ? like(*parameter, stats_dtype(*parameter)) : Tensor();
  };
  const Tensor grad_input = like_if(output_mask[0], input);
  const Tensor grad_weight = grad_of(weight, output_mask[1]), grad_bias = grad_of(bias, output_mask[2]);
  NPU_LAUNCH(aclnnLayerNormBackward, grad_out, input, normalized_shape, mean, rstd, weight, bias, output_mask,
             Out(grad_input), Out(grad_weight), Out(grad_bias));
  return {grad_input, rounded(grad_weight, weight, input), rounded(grad_bias, bias, input)};
}

std::tuple<Tensor, Tensor, Tensor> native_batch_norm_backward(const Tensor& grad_out, const Tensor& input,
                                                              OptionalTensor weight, OptionalTensor running_mean,
                                                              OptionalTensor running_var, OptionalTensor save_mean,
                                                              OptionalTensor save_invstd, bool train, double eps,
                                                              std::array<bool, 3> output_mask) {
  const Tensor grad_input = output_mask[0] ? image_like(input) : Tensor();
  const Tensor grad_weight = output_mask[1] ? channel_stats(input) : Tensor();
  const Tensor grad_bias = output_mask[2] ? channel_stats(input) : Tensor();
  NPU_LAUNCH(aclnnBatchNormBackward, grad_out, input, weight, running_mean, running_var, save_mean, save_invstd, train,
             eps, output_mask, Out(grad_input), Out(grad_weight), Out(grad_bias));
  return {grad_input, rounded(grad_weight, weight, input), rounded(grad_bias, weight, input)};
}

}  // namespace npu::kernels
