#include "generated/convolution.h"

#include <ATen/native/ConvUtils.h>

namespace npu::kernels {
namespace {

Tensor in_format(c10::IntArrayRef sizes, const Tensor& input, const Tensor& weight) {
  const at::MemoryFormat format = input.suggest_memory_format();
  const bool plain = format == at::MemoryFormat::Contiguous;
  return new_tensor(sizes, {}, input.options().memory_format(plain ? weight.suggest_memory_format() : format));
}

}  // namespace

// The CPU has no kernel under these two names, so a refusal falls back under the public op's.
Tensor convolution_overrideable(const Tensor& input, const Tensor& weight, OptionalTensor bias, c10::IntArrayRef stride,
                                c10::IntArrayRef padding, c10::IntArrayRef dilation, bool transposed,
                                c10::IntArrayRef output_padding, int64_t groups) {
  TORCH_CHECK(input.dtype() == weight.dtype() && (!is_given(bias) || bias->dtype() == input.dtype()), "Input type (",
              input.toString(), "), weight type (", weight.toString(), ") and bias type should be the same");
  const auto sizes = transposed
                         ? at::native::conv_input_size(input.sizes(), weight.sizes(), padding, output_padding, stride,
                                                       dilation, groups)
                         : at::native::conv_output_size(input.sizes(), weight.sizes(), padding, stride, dilation);
  const Tensor out = in_format(sizes, input.is_cpu() ? weight : input, weight);
  try {
    NPU_LAUNCH(aclnnConvolution, input, weight, bias, stride, padding, dilation, transposed, output_padding, groups,
               Out(out), kKeepDtype);
    return out;
  } catch (const LaunchError& error) {
    return recover(error, "aten::convolution", "",
                   {input, weight, bias, stride, padding, dilation, transposed, output_padding, groups})[0]
        .toTensor();
  }
}

std::tuple<Tensor, Tensor, Tensor> convolution_backward_overrideable(const Tensor& grad_output, const Tensor& input,
                                                                     const Tensor& weight, c10::IntArrayRef stride,
                                                                     c10::IntArrayRef padding,
                                                                     c10::IntArrayRef dilation, bool transposed,
                                                                     c10::IntArrayRef output_padding, int64_t groups,
                                                                     std::array<bool, 3> output_mask) {
  const c10::IntArrayRef bias_sizes = grad_output.sizes().slice(1, 1);
  const Tensor grad_input = output_mask[0] ? in_format(input.sizes(), input, weight) : Tensor();
  const Tensor grad_weight = output_mask[1] ? at::empty_like(weight) : Tensor();
  const Tensor grad_bias = output_mask[2] ? shaped(bias_sizes, weight) : Tensor();
  try {
    NPU_LAUNCH(aclnnConvolutionBackward, grad_output, input, weight, bias_sizes, stride, padding, dilation, transposed,
               output_padding, groups, output_mask, kKeepDtype, Out(grad_input), Out(grad_weight), Out(grad_bias));
    return {grad_input, grad_weight, grad_bias};
  } catch (const LaunchError& error) {
    const auto grads = recover(error, "aten::convolution_backward", "",
                               {grad_output, input, weight, bias_sizes, stride, padding, dilation, transposed,
                                output_padding, groups, output_mask});
    return {grads[0].toTensor(), grads[1].toTensor(), grads[2].toTensor()};
  }
}

}  // namespace npu::kernels
