// Convolution in one to three dimensions. See Note [Half precision computes in float32].
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

void convolution_rule(Call& call, In x, In weight, OptionalIn bias, Ints, Ints, Ints, bool transposed, Ints,
                      int64_t groups, In y) {
  TORCH_CHECK(weight.dim() >= 3 && x.dim() == weight.dim() && y.dim() == x.dim() && groups > 0, "an input of shape ",
              x.sizes(), " does not go with a weight of shape ", weight.sizes(), " and ", groups, " groups");
  const int64_t in_channels = transposed ? weight.size(0) : weight.size(1) * groups;
  const int64_t out_channels = transposed ? weight.size(1) * groups : weight.size(0);
  TORCH_CHECK(
      x.size(1) == in_channels && y.size(1) == out_channels && (!bias.defined() || bias.numel() == out_channels),
      "a weight of shape ", weight.sizes(), " with ", groups, " groups takes ", in_channels, " channels to ",
      out_channels, ", but the input has shape ", x.sizes(), " and the output ", y.sizes());
  widening(call);
}

void convolution(Call& call, In x, In weight, OptionalIn bias, Ints stride, Ints pad, Ints dilation, bool transposed,
                 Ints output_pad, int64_t groups, Out y, int8_t) {
  Widener widen(call);
  store(y,
        at::convolution(widen(x), widen(weight), widen(bias), stride, pad, dilation, transposed, output_pad, groups));
}

// Deep in a network there are fewer output positions than channels. ATen then spends most of its time reordering the
// weight's gradient, which one product of the windows writes in place.
void weight_gradient(In dy, In x, Ints kernel, Ints stride, Ints pad, Out dweight) {
  const at::Tensor padded = at::constant_pad_nd(x, {pad[1], pad[1], pad[0], pad[0]});
  const at::Tensor windows = padded.unfold(2, kernel[0], stride[0]).unfold(3, kernel[1], stride[1]);
  at::Tensor rows = dweight.view({dy.size(1), -1});
  at::mm_out(rows, dy.transpose(0, 1).flatten(1), windows.permute({0, 2, 3, 1, 4, 5}).flatten(3).flatten(0, 2));
}

void convolution_backward(Call& call, In dy, In x, In weight, Ints bias_sizes, Ints stride, Ints pad, Ints dilation,
                          bool transposed, Ints output_pad, int64_t groups, Mask wanted, int8_t, OptionalOut dx,
                          OptionalOut dweight, OptionalOut dbias) {
  Widener widen(call);
  const at::Tensor grad = widen(dy), input = widen(x);
  const bool plain = dy.dim() == 4 && !transposed && groups == 1 && same(dilation, {1, 1}) && stride.size() == 2 &&
                     pad.size() == 2 && dy.numel() > 0 && x.numel() > 0;
  const bool by_product = plain && wanted[1] && dweight.defined() && same(dweight.sizes(), weight.sizes()) &&
                          dweight.is_contiguous() && dy.numel() / dy.size(1) <= dy.size(1);
  store({dx, dweight, dbias},
        at::convolution_backward(grad, input, widen(weight), bias_sizes, stride, pad, dilation, transposed, output_pad,
                                 groups, {wanted[0], wanted[1] && !by_product, wanted[2] && !by_product}));
  if (!by_product) return;
  widen.into(dweight, [&](Out out) { weight_gradient(grad, input, weight.sizes().slice(2), stride, pad, out); });
  if (wanted[2]) store(dbias, grad.sum({0, 2, 3}));
}

void conv_tbc_backward(In dy, In x, In weight, In bias, int64_t pad, int8_t, Out dx, Out dweight, Out dbias) {
  store({dx, dweight, dbias}, at::conv_tbc_backward(wide(dy), wide(x), wide(weight), wide(bias), pad));
}

}  // namespace

SIM_OP(aclnnConvolution, convolution_rule, convolution);
SIM_OP(aclnnConvolutionBackward, widening, convolution_backward);
SIM_OP(aclnnConvTbc, any_shape, [](In x, In weight, In bias, int64_t pad, Out y, int8_t) {
  store(y, at::conv_tbc(wide(x), wide(weight), wide(bias), pad));
});
SIM_OP(aclnnConvTbcBackward, any_shape, conv_tbc_backward);

}  // namespace npusim
