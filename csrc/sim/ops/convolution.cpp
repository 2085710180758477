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

// Deep in a network there are fewer output positions than channels. ATen then spends most of its time reordering the
// weight or its gradient, which a product with the input's windows leaves in place.
bool suits_product(In x, In weight, In y, Ints stride, Ints pad, Ints dilation, bool transposed, int64_t groups) {
  return y.dim() == 4 && !transposed && groups == 1 && same(dilation, {1, 1}) && stride.size() == 2 &&
         pad.size() == 2 && std::min(pad[0], pad[1]) >= 0 && weight.is_contiguous() && x.numel() > 0 && y.numel() > 0 &&
         y.numel() / y.size(1) <= y.size(1);
}

// A row for each element of a filter, and a column for each output position. The batch is innermost, where it gives
// the copies their longest runs.
at::Tensor windows(In x, In weight, Ints stride, Ints pad) {
  const at::Tensor padded =
      at::constant_pad_nd(x.permute({1, 2, 3, 0}).contiguous(), {0, 0, pad[1], pad[1], pad[0], pad[0]});
  const at::Tensor unfolded = padded.unfold(1, weight.size(2), stride[0]).unfold(2, weight.size(3), stride[1]);
  return unfolded.permute({0, 4, 5, 1, 2, 3}).contiguous().view({weight.numel() / weight.size(0), -1});
}

void convolution(Call& call, In x, In weight, OptionalIn bias, Ints stride, Ints pad, Ints dilation, bool transposed,
                 Ints output_pad, int64_t groups, Out y, int8_t) {
  Widener widen(call);
  if (suits_product(x, weight, y, stride, pad, dilation, transposed, groups)) {
    const at::Tensor result = at::mm(widen(weight).flatten(1), windows(widen(x), weight, stride, pad));
    if (bias.defined()) result.add_(bias.reshape({-1, 1}));
    return store(y.permute({1, 2, 3, 0}), result);
  }
  store(y,
        at::convolution(widen(x), widen(weight), widen(bias), stride, pad, dilation, transposed, output_pad, groups));
}

void convolution_backward(Call& call, In dy, In x, In weight, Ints bias_sizes, Ints stride, Ints pad, Ints dilation,
                          bool transposed, Ints output_pad, int64_t groups, Mask wanted, int8_t, OptionalOut dx,
                          OptionalOut dweight, OptionalOut dbias) {
  Widener widen(call);
  const at::Tensor grad = widen(dy), input = widen(x);
  const bool by_product = wanted[1] && dweight.defined() && same(dweight.sizes(), weight.sizes()) &&
                          suits_product(x, dweight, dy, stride, pad, dilation, transposed, groups);
  store({dx, dweight, dbias},
        at::convolution_backward(grad, input, widen(weight), bias_sizes, stride, pad, dilation, transposed, output_pad,
                                 groups, {wanted[0], wanted[1] && !by_product, wanted[2] && !by_product}));
  if (!by_product) return;
  widen.into(dweight, [&](Out out) {
    at::Tensor filters = out.view({weight.size(0), -1});
    at::mm_out(filters, grad.permute({1, 2, 3, 0}).flatten(1), windows(input, weight, stride, pad).t());
  });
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
