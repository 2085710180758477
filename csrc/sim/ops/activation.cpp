// Activations, softmax and their gradients.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

// The weight has one element, or one for each channel of dimension 1.
at::Tensor per_channel(In weight, In x) {
  c10::DimVector shape(x.dim(), 1);
  if (x.dim() > 1) shape[1] = weight.numel();
  return weight.reshape(shape);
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

}  // namespace

// clang-format off
SIM_TWINS(aclnnCelu, aclnnInplaceCelu, pointwise, [](In x, Value alpha, Out y) { store(y, at::celu(x, alpha)); });
SIM_TWINS(aclnnElu, aclnnInplaceElu, pointwise, [](In x, Value alpha, Value scale, Value input_scale, Out y) {
  at::elu_out(y, x, alpha, scale, input_scale);
});
SIM_OP(aclnnEluBackward, pointwise,
       [](In dy, Value alpha, Value scale, Value input_scale, bool is_result, In x, Out dx) {
  at::elu_backward_out(dx, dy, alpha, scale, input_scale, is_result, x);
});
SIM_OP(aclnnGelu, pointwise, [](In x, Out y) { gelu(x, "none", y); });
SIM_OP(aclnnGeluBackward, pointwise, [](In dy, In x, Out dx) { gelu_backward(dy, x, "none", dx); });
SIM_OP(aclnnGeluV2, pointwise, [](In x, int64_t tanh, Out y) { gelu(x, tanh ? "tanh" : "none", y); });
SIM_OP(aclnnGeluBackwardV2, pointwise, [](In dy, In x, Text approximate, Out dx) {
  gelu_backward(dy, x, approximate, dx);
});
SIM_OP(aclnnGlu, any_shape, [](In x, int64_t dim, Out y) { at::glu_out(y, x, dim); });
SIM_OP(aclnnGluBackward, any_shape, [](In dy, In x, int64_t dim, Out dx) { at::glu_backward_out(dx, dy, x, dim); });
SIM_OP(aclnnHardshrink, pointwise, [](In x, Value lambda, Out y) { at::hardshrink_out(y, x, lambda); });
SIM_OP(aclnnHardshrinkBackward, pointwise, [](In dy, In x, Value lambda, Out dx) {
  at::hardshrink_backward_out(dx, dy, x, lambda);
});
SIM_TWINS(aclnnHardsigmoid, aclnnInplaceHardsigmoid, pointwise, [](In x, Out y) { at::hardsigmoid_out(y, x); });
SIM_OP(aclnnHardsigmoidBackward, pointwise, [](In dy, In x, Out dx) { at::hardsigmoid_backward_out(dx, dy, x); });
SIM_TWINS(aclnnHardswish, aclnnInplaceHardswish, pointwise, [](In x, Out y) { at::hardswish_out(y, x); });
SIM_OP(aclnnHardswishBackward, pointwise, [](In dy, In x, Out dx) { store(dx, at::hardswish_backward(dy, x)); });
SIM_TWINS(aclnnHardtanh, aclnnInplaceHardtanh, pointwise, [](In x, Value low, Value high, Out y) {
  at::hardtanh_out(y, x, low, high);
});
SIM_OP(aclnnHardtanhBackward, pointwise, [](In dy, In x, Value low, Value high, Out dx) {
  at::hardtanh_backward_out(dx, dy, x, low, high);
});
SIM_TWINS(aclnnLeakyRelu, aclnnInplaceLeakyRelu, pointwise, [](In x, Value slope, Out y) {
  at::leaky_relu_out(y, x, slope);
});
SIM_OP(aclnnLeakyReluBackward, pointwise, [](In dy, In x, Value slope, bool is_result, Out dx) {
  at::leaky_relu_backward_out(dx, dy, x, slope, is_result);
});
SIM_OP(aclnnLogSigmoid, pointwise, [](In x, Out y) { store(y, at::log_sigmoid(x)); });
SIM_OP(aclnnLogSigmoidForward, any_shape, [](In x, Out y, OptionalOut buffer) {
  store({y, buffer}, at::log_sigmoid_forward(x));
});
SIM_OP(aclnnLogSigmoidBackward, any_shape, [](In dy, In x, OptionalIn, Out dx) {
  at::log_sigmoid_backward_out(dx, dy, x, x.abs().neg_().exp_());
});
SIM_TWINS(aclnnMish, aclnnInplaceMish, pointwise, [](In x, Out y) { at::mish_out(y, x); });
SIM_OP(aclnnMishBackward, pointwise, [](In dy, In x, Out dx) { store(dx, at::mish_backward(dy, x)); });
SIM_OP(aclnnPrelu, any_shape, [](In x, In weight, Out y) { store(y, at::_prelu_kernel(x, per_channel(weight, x))); });
SIM_OP(aclnnPreluBackward, any_shape, [](In dy, In x, In weight, Out dx, Out dweight) {
  const at::Tensor slope = per_channel(weight, x);
  const auto [input_grad, slope_grad] = at::_prelu_kernel_backward(dy, x, slope);
  store(dx, input_grad);
  store(dweight, dweight.numel() == x.numel() ? slope_grad : at::sum_to(slope_grad, slope.sizes()));
});
SIM_TWINS(aclnnRelu, aclnnInplaceRelu, pointwise, [](In x, Out y) {
  x.dtype() == at::kBool ? y.copy_(x) : at::cpu::clamp_min_out(y, x, 0);
});
SIM_OP(aclnnSigmoidBackward, pointwise, [](In dy, In y, Out dx) { at::sigmoid_backward_out(dx, dy, y); });
SIM_OP(aclnnSilu, pointwise, [](In x, Out y) { at::silu_out(y, x); });
SIM_OP(aclnnSiluBackward, pointwise, [](In dy, In x, Out dx) { at::silu_backward_out(dx, dy, x); });
SIM_OP(aclnnSoftplus, pointwise, [](In x, Value beta, Value threshold, Out y) {
  at::softplus_out(y, x, beta, threshold);
});
SIM_OP(aclnnSoftplusBackward, pointwise, [](In dy, In x, Value beta, Value threshold, Out dx) {
  at::softplus_backward_out(dx, dy, x, beta, threshold);
});
SIM_OP(aclnnSoftshrink, pointwise, [](In x, Value lambda, Out y) { at::softshrink_out(y, x, lambda); });
SIM_OP(aclnnSoftshrinkBackward, pointwise, [](In dy, In x, Value lambda, Out dx) {
  at::softshrink_backward_out(dx, dy, x, lambda);
});
SIM_OP(aclnnTanhBackward, pointwise, [](In dy, In y, Out dx) { at::tanh_backward_out(dx, dy, y); });
SIM_TWINS(aclnnThreshold, aclnnInplaceThreshold, pointwise, [](In x, Value threshold, Value v, Out y) {
  at::threshold_out(y, x, threshold, v);
});
SIM_OP(aclnnThresholdBackward, pointwise, [](In dy, In x, Value threshold, Out dx) {
  at::threshold_backward_out(dx, dy, x, threshold);
});

SIM_OP(aclnnSoftmax, along_dim, [](In x, int64_t dim, Out y) {
  contiguously(y, [&](Out out) { at::cpu::_softmax_out(out, as_dtype_of(y, x), dim, false); });
});
SIM_OP(aclnnLogSoftmax, along_dim, [](In x, int64_t dim, Out y) {
  contiguously(y, [&](Out out) { at::cpu::_log_softmax_out(out, as_dtype_of(y, x), dim, false); });
});
SIM_OP(aclnnSoftmaxBackward, same_shape, [](In dy, In y, int64_t dim, Out dx) {
  contiguously(dx, y.scalar_type(), [&](Out out) { at::_softmax_backward_data_out(out, dy, y, dim, y.scalar_type()); });
});
SIM_OP(aclnnLogSoftmaxBackward, same_shape, [](In dy, In y, int64_t dim, Out dx) {
  contiguously(dx, y.scalar_type(), [&](Out out) {
    at::_log_softmax_backward_data_out(out, dy, y, dim, y.scalar_type());
  });
});
// clang-format on

}  // namespace npusim
