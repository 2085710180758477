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

void convolution_backward(Call& call, In dy, In x, In weight, Ints bias_sizes, Ints stride, Ints pad, Ints dilation,
                          bool transposed, Ints output_pad, int64_t groups, Mask wanted, int8_t, OptionalOut dx,
                          OptionalOut dweight, OptionalOut dbias) {
  Widener widen(call);
  const auto grads = at::convolution_backward(widen(dy), widen(x), widen(weight), bias_sizes, stride, pad, dilation,
                                              transposed, output_pad, groups, {wanted[0], wanted[1], wanted[2]});
  store({dx, dweight, dbias}, grads);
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
