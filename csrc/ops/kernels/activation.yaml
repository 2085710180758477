# Activations, softmax and their gradients.
elu: aclnnElu(self, alpha, scale, input_scale, out)
elu_backward: aclnnEluBackward(grad_output, alpha, scale, input_scale, is_result, self_or_result, out)
gelu: aclnnGeluV2(self, int64_t{at::native::get_gelutype_enum(approximate) == at::native::GeluType::Tanh}, out)
gelu_backward: aclnnGeluBackwardV2(grad_output, self, approximate, out)
glu: aclnnGlu(self, dim, out)
glu_backward: out = like(self); aclnnGluBackward(grad_output, self, dim, out)
hardshrink: aclnnHardshrink(self, lambd, out)
hardshrink_backward: aclnnHardshrinkBackward(grad_out, self, lambd, out)
hardsigmoid: aclnnHardsigmoid(self, out)
hardsigmoid_backward: aclnnHardsigmoidBackward(grad_output, self, out)
hardswish: pointwise(self); aclnnHardswish(self, out)
# Older toolkits have only the first version of this operator, which differs from ATen at exactly -3 and 3.
hardswish_backward:
  pointwise(grad_output, self); if (attempt([&] { aclnnHardswishBackwardV2(grad_output, self, out); })) return;
  const Tensor x = widened(promoted(self)), grad = promoted(grad_output);
  out.copy_(at::where(x < 3, (x / 3).add_(0.5).mul(grad), grad).masked_fill_(x <= -3, 0))
hardtanh: pointwise(self); aclnnHardtanh(self, min_val, max_val, out)
hardtanh_backward: pointwise(grad_output, self); aclnnHardtanhBackward(grad_output, self, min_val, max_val, out)
leaky_relu: aclnnLeakyRelu(self, negative_slope, out)
leaky_relu_backward: aclnnLeakyReluBackward(grad_output, self, negative_slope, self_is_result, out)
log_sigmoid_forward: out0 = like(self); out1 = like(self); aclnnLogSigmoidForward(self, out0, out1)
log_sigmoid_backward: pointwise(grad_output, self); aclnnLogSigmoidBackward(grad_output, self, buffer, out)
mish: aclnnMish(self, out)
mish_backward: pointwise(grad_output, self); aclnnMishBackward(grad_output, self, out)
_prelu_kernel: return at::where(self > 0, self, self * weight)
_prelu_kernel_backward:
  return {at::where(self > 0, grad_output, grad_output * weight), (self * grad_output).masked_fill_(self > 0, 0)}
relu:
  pointwise(self); TORCH_CHECK(self.dtype() != at::kBool, "Boolean inputs not supported for relu"); aclnnRelu(self, out)
sigmoid_backward: aclnnSigmoidBackward(grad_output, output, out)
silu: aclnnSilu(self, out)
silu_backward: aclnnSiluBackward(grad_output, self, out)
softplus: aclnnSoftplus(self, beta, threshold, out)
softplus_backward: aclnnSoftplusBackward(grad_output, self, beta, threshold, out)
softshrink: aclnnSoftshrink(self, lambd, out)
softshrink_backward: aclnnSoftshrinkBackward(grad_output, self, lambd, out)
tanh_backward: aclnnTanhBackward(grad_output, output, out)
threshold: aclnnThreshold(self, threshold, value, out)
threshold_backward: aclnnThresholdBackward(grad_output, self, threshold, out)

_softmax: aclnnSoftmax(self, dim, out)
_softmax_backward_data: aclnnSoftmaxBackward(grad_output, output, dim, out)
_log_softmax: aclnnLogSoftmax(self, dim, out)
_log_softmax_backward_data: aclnnLogSoftmaxBackward(grad_output, output, dim, out)
