// Activations, softmax and their gradients.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

void rectify(Out out, In self) {
  if (self.dtype() == at::kBool) {
    out.copy_(self);
  } else {
    at::cpu::clamp_min_out(out, self, 0);
  }
}

// The weight has one element, or one for each channel of dimension 1.
at::Tensor per_channel(In weight, In x) {
  c10::DimVector shape(x.dim(), 1);
  if (x.dim() > 1) shape[1] = weight.numel();
  return weight.reshape(shape);
}

Result prelu_result(Call& call, In self, In weight) {
  if (weight.numel() != 1) expect_numel(call, weight, self.dim() > 1 ? self.size(1) : 1);
  return self;
}

void prelu_backward(In grad, In self, In weight, Out grad_input, Out grad_weight) {
  const at::Tensor slope = per_channel(wide(weight), self);
  const auto [input_grad, slope_grad] = at::_prelu_kernel_backward(wide(grad), wide(self), slope);
  store(grad_input, input_grad);
  store(grad_weight, at::sum_to(slope_grad, slope.sizes()).reshape(weight.sizes()));
}

at::Tensor as_dtype_of(In model, In x) {
  return x.dtype() == model.dtype() ? x : x.to(model.dtype());
}

// Given contiguous input, ATen's kernels write as if the output were contiguous too.
void gelu(In x, Text approximate, Out y) {
  contiguously(y, [&](Out out) { at::gelu_out(out, x, approximate); });
}

void gelu_backward(In dy, In x, Text approximate, Out dx) {
  contiguously(dx, [&](Out out) { at::gelu_backward_out(out, dy, x, approximate); });
}

void hard_sigmoid(In self, Out out) {
  if (self.is_floating_point()) {
    at::hardsigmoid_out(out, self);
  } else {
    store(out, at::hardsigmoid(self.to(at::kFloat)));
  }
}

}  // namespace

SIM_TWINS(aclnnCelu, aclnnInplaceCelu, (In self, Value alpha, Out out), pointwise(call),
          store(out, at::celu(wide(self), alpha)));
SIM_TWINS(aclnnElu, aclnnInplaceElu, (In self, Value alpha, Value scale, Value input_scale, Out out), pointwise(call),
          at::elu_out(out, self, alpha, scale, input_scale));
SIM_OP(aclnnEluBackward,
       (In grad, Value alpha, Value scale, Value input_scale, bool is_result, In self, Out grad_input), pointwise(call),
       at::elu_backward_out(grad_input, grad, alpha, scale, input_scale, is_result, self));
SIM_OP(aclnnGelu, (In self, Out out), pointwise(call), gelu(self, "none", out));
SIM_OP(aclnnGeluBackward, (In grad, In self, Out grad_input), pointwise(call),
       gelu_backward(grad, self, "none", grad_input));
SIM_OP(aclnnGeluV2, (In self, int64_t tanh, Out out), pointwise(call), gelu(self, tanh ? "tanh" : "none", out));
SIM_OP(aclnnGeluBackwardV2, (In grad, In self, Text approximate, Out grad_input), pointwise(call),
       gelu_backward(grad, self, approximate, grad_input));
SIM_OP(aclnnGlu, (In self, int64_t dim, Out out), shaped(halved(self, dim), self), at::glu_out(out, self, dim));
SIM_OP(aclnnGluBackward, (In grad, In self, int64_t dim, Out grad_input), gradient(call, self, grad, halved(self, dim)),
       store(grad_input, at::glu_backward(wide(grad), wide(self), dim)));
SIM_OP(aclnnHardshrink, (In self, Value lambda, Out out), pointwise(call), at::hardshrink_out(out, self, lambda));
SIM_OP(aclnnHardshrinkBackward, (In grad, In self, Value lambda, Out grad_input), pointwise(call),
       at::hardshrink_backward_out(grad_input, grad, self, lambda));
SIM_TWINS(aclnnHardsigmoid, aclnnInplaceHardsigmoid, (In self, Out out), pointwise(call), hard_sigmoid(self, out));
SIM_OP(aclnnHardsigmoidBackward, (In grad, In self, Out grad_input), pointwise(call),
       at::hardsigmoid_backward_out(grad_input, grad, self));
SIM_TWINS(aclnnHardswish, aclnnInplaceHardswish, (In self, Out out), pointwise(call), at::hardswish_out(out, self));
// The first version takes the slope of the curved part at -3 and 3, as PyTorch did before 2.8.
SIM_OP(aclnnHardswishBackward, (In grad, In self, Out grad_input), pointwise(call),
       store(grad_input,
             at::where(self.abs() == 3, wide(grad) * (wide(self) / 3 + 0.5), at::hardswish_backward(grad, self))));
SIM_OP(aclnnHardswishBackwardV2, (In grad, In self, Out grad_input), pointwise(call),
       store(grad_input, at::hardswish_backward(grad, self)));
SIM_TWINS(aclnnHardtanh, aclnnInplaceHardtanh, (In self, Value low, Value high, Out out), pointwise(call),
          at::hardtanh_out(out, self, low, high));
SIM_OP(aclnnHardtanhBackward, (In grad, In self, Value low, Value high, Out grad_input), pointwise(call),
       at::hardtanh_backward_out(grad_input, grad, self, low, high));
SIM_TWINS(aclnnLeakyRelu, aclnnInplaceLeakyRelu, (In self, Value slope, Out out), pointwise(call),
          at::leaky_relu_out(out, self, slope));
SIM_OP(aclnnLeakyReluBackward, (In grad, In self, Value slope, bool is_result, Out grad_input), pointwise(call),
       at::leaky_relu_backward_out(grad_input, grad, self, slope, is_result));
SIM_OP(aclnnLogSigmoid, (In self, Out out), pointwise(call), store(out, at::log_sigmoid(self)));
SIM_OP(aclnnLogSigmoidForward, (In self, Out out, OptionalOut buffer), several(self, self),
       store({out, buffer}, at::log_sigmoid_forward(self)));
SIM_OP(aclnnLogSigmoidBackward, (In grad, In self, OptionalIn buffer, Out grad_input),
       gradient(call, self, grad, self.sizes()),
       store(grad_input, at::log_sigmoid_backward(wide(grad), wide(self), wide(self).abs().neg_().exp_())));
SIM_TWINS(aclnnMish, aclnnInplaceMish, (In self, Out out), pointwise(call), at::mish_out(out, self));
SIM_OP(aclnnMishBackward, (In grad, In self, Out grad_input), pointwise(call),
       store(grad_input, at::mish_backward(grad, self)));
SIM_OP(aclnnPrelu, (In self, In weight, Out out), prelu_result(call, self, weight),
       store(out, at::_prelu_kernel(self, per_channel(weight, self))));
SIM_OP(aclnnPreluBackward, (In grad, In self, In weight, Out grad_input, Out grad_weight),
       several(gradient(call, self, grad, prelu_result(call, self, weight).sizes), weight),
       prelu_backward(grad, self, weight, grad_input, grad_weight));
SIM_TWINS(aclnnRelu, aclnnInplaceRelu, (In self, Out out), pointwise(call), rectify(out, self));
SIM_OP(aclnnSigmoidBackward, (In grad, In output, Out grad_input), pointwise(call),
       at::sigmoid_backward_out(grad_input, grad, output));
SIM_OP(aclnnSilu, (In self, Out out), pointwise(call), at::silu_out(out, self));
SIM_OP(aclnnSiluBackward, (In grad, In self, Out grad_input), pointwise(call),
       at::silu_backward_out(grad_input, grad, self));
SIM_OP(aclnnSoftplus, (In self, Value beta, Value threshold, Out out), pointwise(call),
       at::softplus_out(out, self, beta, threshold));
SIM_OP(aclnnSoftplusBackward, (In grad, In self, Value beta, Value threshold, Out grad_input), pointwise(call),
       at::softplus_backward_out(grad_input, grad, self, beta, threshold));
SIM_OP(aclnnSoftshrink, (In self, Value lambda, Out out), pointwise(call), at::softshrink_out(out, self, lambda));
SIM_OP(aclnnSoftshrinkBackward, (In grad, In self, Value lambda, Out grad_input), pointwise(call),
       at::softshrink_backward_out(grad_input, grad, self, lambda));
SIM_OP(aclnnTanhBackward, (In grad, In output, Out grad_input), pointwise(call),
       at::tanh_backward_out(grad_input, grad, output));
SIM_TWINS(aclnnThreshold, aclnnInplaceThreshold, (In self, Value threshold, Value value, Out out), pointwise(call),
          at::threshold_out(out, self, threshold, value));
SIM_OP(aclnnThresholdBackward, (In grad, In self, Value threshold, Out grad_input), pointwise(call),
       at::threshold_backward_out(grad_input, grad, self, threshold));

SIM_OP(aclnnSoftmax, (In self, int64_t dim, Out out), fractional(along(self, dim).sizes),
       contiguously(out, [&](Out dense) { at::cpu::_softmax_out(dense, as_dtype_of(out, self), dim, false); }));
SIM_OP(aclnnLogSoftmax, (In self, int64_t dim, Out out), fractional(along(self, dim).sizes),
       contiguously(out, [&](Out dense) { at::cpu::_log_softmax_out(dense, as_dtype_of(out, self), dim, false); }));
SIM_OP(aclnnSoftmaxBackward, (In grad, In output, int64_t dim, Out grad_input),
       gradient(call, output, grad, along(output, dim).sizes),
       contiguously(grad_input, output.scalar_type(), [&](Out dense) {
         at::_softmax_backward_data_out(dense, grad, output, dim, output.scalar_type());
       }));
SIM_OP(aclnnLogSoftmaxBackward, (In grad, In output, int64_t dim, Out grad_input),
       gradient(call, output, grad, along(output, dim).sizes),
       contiguously(grad_input, output.scalar_type(), [&](Out dense) {
         at::_log_softmax_backward_data_out(dense, grad, output, dim, output.scalar_type());
       }));

}  // namespace npusim
