// Convolution in one to three dimensions. See Note [Half precision computes in float32].
#include <ATen/native/ConvUtils.h>

#include "sim/ops/kernel.h"

namespace npusim {
namespace {

// The arguments that place a filter on the input, with a value for each of its dimensions.
class Window {
 public:
  Window(In weight, Ints stride, Ints padding, Ints dilation, bool transposed, Ints output_padding, int64_t groups)
      : transposed(transposed), groups(groups), dims_(weight.dim() - 2) {
    TORCH_CHECK(dims_ >= 1 && dims_ <= 3 && groups > 0, "there is no convolution with a weight of shape ",
                weight.sizes(), " and ", groups, " groups");
    this->stride = for_each_dim("stride", stride, 1);
    this->dilation = for_each_dim("dilation", dilation, 1);
    this->output_padding = transposed ? for_each_dim("output_padding", output_padding, 0) : Shape(dims_, 0);
    // Padding may also be given for both ends of each dimension. What is not symmetric is added to the input.
    if (std::ssize(padding) != 2 * dims_) {
      this->padding = for_each_dim("padding", padding, 0);
      return;
    }
    for (int64_t d = 0; d < dims_; ++d) {
      const int64_t before = padding[2 * d], after = padding[2 * d + 1], both = std::min(before, after);
      TORCH_CHECK(both >= 0 && (before == after || !transposed),
                  note_gap("the padding ", padding, " is not simulated"));
      this->padding.push_back(both);
      if (before != after || !uneven_.empty()) uneven_.insert(uneven_.begin(), {before - both, after - both});
    }
  }

  Shape result_sizes(Call& call, In self, In weight) const {
    expect_rank(call, self, weight.dim(), weight.dim());
    const int64_t channels = transposed ? weight.size(0) : weight.size(1) * groups;
    TORCH_CHECK(self.size(1) == channels && weight.size(0) % groups == 0, "a weight of shape ", weight.sizes(),
                " with ", groups, " groups takes ", channels, " channels, but the input has shape ", self.sizes());
    Shape sizes(self.sizes());
    for (size_t i = 0; i < uneven_.size(); ++i) sizes[sizes.size() - 1 - i / 2] += uneven_[i];
    if (transposed)
      return Shape(
          Ints(at::native::conv_input_size(sizes, weight.sizes(), padding, output_padding, stride, dilation, groups)));
    for (int64_t d = 0; d < dims_; ++d) {
      TORCH_CHECK(self.numel() == 0 || sizes[d + 2] + 2 * padding[d] > dilation[d] * (weight.size(d + 2) - 1),
                  "a filter of shape ", weight.sizes(), " does not fit on a padded input of shape ", self.sizes());
    }
    return Shape(Ints(at::native::conv_output_size(sizes, weight.sizes(), padding, stride, dilation)));
  }

  at::Tensor padded(In self) const { return uneven_.empty() ? wide(self) : at::constant_pad_nd(wide(self), uneven_); }

  at::Tensor unpadded(In grad) const {
    if (uneven_.empty() || !grad.defined()) return grad;
    Shape cuts;
    for (const int64_t amount : uneven_) cuts.push_back(-amount);
    return at::constant_pad_nd(grad, cuts);
  }

  Shape stride, padding, dilation, output_padding;
  bool transposed;
  int64_t groups;

 private:
  // A client may pass more values than there are dimensions.
  Shape for_each_dim(const char* name, Ints values, int64_t lowest) const {
    TORCH_CHECK((values.size() == 1 || std::ssize(values) >= dims_) && std::ranges::min(values) >= lowest, "the ", name,
                " is ", values, ", but a convolution in ", dims_, " dimensions needs that many values, each at least ",
                lowest);
    return values.size() == 1 ? Shape(dims_, values[0]) : Shape(values.slice(0, dims_));
  }

  int64_t dims_;
  Shape uneven_;  // as constant_pad_nd takes it
};

Result convolution_result(Call& call, In self, In weight, In bias, const Window& window) {
  const Shape sizes = window.result_sizes(call, self, weight);
  expect_numel(call, bias, sizes[1]);
  return shaped(sizes, self);
}

at::Tensor convolve(In self, In weight, In bias, const Window& w) {
  return at::convolution(w.padded(self), wide(weight), wide(bias), w.stride, w.padding, w.dilation, w.transposed,
                         w.output_padding, w.groups);
}

Results gradient_results(Call& call, In grad, In self, In weight, const Window& window, Mask wanted) {
  expect_shape(call, grad, window.result_sizes(call, self, weight));
  if (!wanted[0]) call.leave_unread(weight);
  if (!wanted[1]) call.leave_unread(self);
  return several(if_wanted(wanted[0], self), if_wanted(wanted[1], weight),
                 if_wanted(wanted[2], shaped({grad.size(1)}, grad)));
}

auto gradients(In grad, In self, In weight, const Window& w, Mask wanted) {
  const auto [of_input, of_weight, of_bias] =
      at::convolution_backward(wide(grad), w.padded(self), wide(weight), Ints(grad.size(1)), w.stride, w.padding,
                               w.dilation, w.transposed, w.output_padding, w.groups, {wanted[0], wanted[1], wanted[2]});
  const auto keep = [&](size_t i, In result) { return wanted[i] ? result : at::Tensor(); };
  return std::tuple(keep(0, w.unpadded(of_input)), keep(1, of_weight), keep(2, of_bias));
}

// The input is [time, batch, channels], and the weight [width, channels, filters].
Shape tbc_sizes(Call& call, In self, In weight, In bias, int64_t padding) {
  expect_rank(call, self, 3, 3);
  expect_rank(call, weight, 3, 3);
  expect_shape(call, weight, {weight.size(0), self.size(2), bias.numel()});
  return {self.size(0) + 2 * padding - weight.size(0) + 1, self.size(1), bias.numel()};
}

}  // namespace

SIM_OP(aclnnConvolution,
       (In self, In weight, OptionalIn bias, Ints stride, Ints padding, Ints dilation, bool transposed,
        Ints output_padding, int64_t groups, Out out, int8_t cube_math),
       convolution_result(call, self, weight, bias,
                          {weight, stride, padding, dilation, transposed, output_padding, groups}),
       store(out,
             convolve(self, weight, bias, {weight, stride, padding, dilation, transposed, output_padding, groups})));
SIM_OP(aclnnConvolutionBackward,
       (In grad, In self, In weight, Ints bias_sizes, Ints stride, Ints padding, Ints dilation, bool transposed,
        Ints output_padding, int64_t groups, Mask wanted, int8_t cube_math, OptionalOut grad_input,
        OptionalOut grad_weight, OptionalOut grad_bias),
       gradient_results(call, grad, self, weight,
                        {weight, stride, padding, dilation, transposed, output_padding, groups}, wanted),
       store({grad_input, grad_weight, grad_bias},
             gradients(grad, self, weight, {weight, stride, padding, dilation, transposed, output_padding, groups},
                       wanted)));
SIM_OP(aclnnConvTbc, (In self, In weight, In bias, int64_t padding, Out out, int8_t cube_math),
       shaped(tbc_sizes(call, self, weight, bias, padding), self),
       store(out, at::conv_tbc(wide(self), wide(weight), wide(bias), padding)));
SIM_OP(aclnnConvTbcBackward,
       (In grad, In self, In weight, In bias, int64_t padding, int8_t cube_math, Out grad_input, Out grad_weight,
        Out grad_bias),
       several(gradient(call, self, grad, tbc_sizes(call, self, weight, bias, padding)), weight, bias),
       store({grad_input, grad_weight, grad_bias},
             at::conv_tbc_backward(wide(grad), wide(self), wide(weight), wide(bias), padding)));

}  // namespace npusim
