// Pooling.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

std::optional<int64_t> if_nonzero(int64_t divisor) {
  return divisor ? std::optional(divisor) : std::nullopt;
}

void avg_pool2d_rule(In x, Ints kernel, Ints stride, Ints pad, bool ceil) {
  at::meta::avg_pool2d(x, kernel, stride, pad, ceil);
}

void max_pool2d_rule(In x, Ints kernel, Ints stride, Ints pad, Ints dilation, bool ceil, In y) {
  expect_shape(y, std::get<0>(at::meta::max_pool2d_with_indices(x, kernel, stride, pad, dilation, ceil)).sizes());
}

// ATen's gradients write at these positions without looking, so they are checked here.
at::Tensor positions(In index, In x, int64_t dims) {
  const int64_t plane = c10::multiply_integers(x.sizes().slice(x.dim() - dims));
  if (index.numel()) {
    const auto [low, high] = at::aminmax(index);
    TORCH_CHECK(low.item<int64_t>() >= 0 && high.item<int64_t>() < plane, "an index is out of range for ", plane,
                " positions");
  }
  return index.to(at::kLong);
}

// The mask's layout on a card is not known, and clients treat it as opaque. Here it holds int32 indices. It is too
// small for those only if the window has one element, and then the gradient finds them again.
bool fits(In mask, In y) {
  return mask.is_contiguous() && mask.nbytes() >= y.numel() * sizeof(int32_t);
}

at::Tensor indices_in(In mask, In y) {
  return at::from_blob(mask.mutable_data_ptr(), y.sizes(), at::kInt);
}

// ATen's kernel is vectorised only along channels, and gains more from that than the change of layout costs.
auto maxima(In x, Ints kernel, Ints stride, Ints pad, Ints dilation, bool ceil) {
  constexpr int64_t kManyChannels = 16;
  const bool reorders = x.dim() == 4 && x.size(1) >= kManyChannels && x.is_floating_point();
  return at::max_pool2d_with_indices(reorders ? x.contiguous(at::MemoryFormat::ChannelsLast) : x, kernel, stride, pad,
                                     dilation, ceil);
}

void max_pool2d_with_mask(In x, Ints kernel, Ints stride, Ints pad, Ints dilation, bool ceil, Out y, Out mask) {
  const auto [pooled, index] = maxima(x, kernel, stride, pad, dilation, ceil);
  store(y, pooled);
  if (fits(mask, y)) store(indices_in(mask.zero_(), y), index);
}

void max_pool2d_backward(In dy, In x, In index, Ints kernel, Ints stride, Ints pad, Ints dilation, bool ceil, Out dx) {
  store(dx, at::max_pool2d_with_indices_backward(dy, x, kernel, stride, pad, dilation, ceil, positions(index, x, 2)));
}

void max_pool2d_with_mask_backward(In dy, In x, In mask, Ints kernel, Ints stride, Ints pad, Ints dilation, bool ceil,
                                   Out dx) {
  const at::Tensor index =
      fits(mask, dy) ? indices_in(mask, dy) : std::get<1>(maxima(x, kernel, stride, pad, dilation, ceil));
  max_pool2d_backward(dy, x, index, kernel, stride, pad, dilation, ceil, dx);
}

}  // namespace

// clang-format off
SIM_OP(aclnnAvgPool2d, avg_pool2d_rule,
       [](In x, Ints kernel, Ints stride, Ints pad, bool ceil, bool count_pad, int64_t divisor, int8_t, Out y) {
  store(y, at::avg_pool2d(wide(x), kernel, stride, pad, ceil, count_pad, if_nonzero(divisor)));
});
SIM_OP(aclnnAvgPool2dBackward, any_shape,
       [](In dy, In x, Ints kernel, Ints stride, Ints pad, bool ceil, bool count_pad, int64_t divisor, int8_t, Out dx) {
  store(dx, at::avg_pool2d_backward(wide(dy), wide(x), kernel, stride, pad, ceil, count_pad, if_nonzero(divisor)));
});
SIM_OP(aclnnAvgPool3d, any_shape,
       [](In x, Ints kernel, Ints stride, Ints pad, bool ceil, bool count_pad, int64_t divisor, Out y) {
  store(y, at::avg_pool3d(wide(x), kernel, stride, pad, ceil, count_pad, if_nonzero(divisor)));
});
SIM_OP(aclnnAvgPool3dBackward, any_shape,
       [](In dy, In x, Ints kernel, Ints stride, Ints pad, bool ceil, bool count_pad, int64_t divisor, Out dx) {
  store(dx, at::avg_pool3d_backward(wide(dy), wide(x), kernel, stride, pad, ceil, count_pad, if_nonzero(divisor)));
});
SIM_OP(aclnnAdaptiveAvgPool2d, any_shape, [](In x, Ints size, Out y) {
  store(y, at::_adaptive_avg_pool2d(wide(x), size));
});
SIM_OP(aclnnAdaptiveAvgPool2dBackward, any_shape, [](In dy, In x, Out dx) {
  store(dx, at::_adaptive_avg_pool2d_backward(wide(dy), wide(x)));
});
SIM_OP(aclnnAdaptiveMaxPool2d, any_shape, [](In x, Ints size, Out y, Out index) {
  store({y, index}, at::adaptive_max_pool2d(x, size));
});
SIM_OP(aclnnAdaptiveMaxPool2dBackward, any_shape, [](In dy, In x, In index, Out dx) {
  store(dx, at::adaptive_max_pool2d_backward(dy, x, positions(index, x, 2)));
});
SIM_OP(aclnnAdaptiveAvgPool3d, any_shape, [](In x, Ints size, Out y) {
  store(y, at::_adaptive_avg_pool3d(wide(x), size));
});
SIM_OP(aclnnAdaptiveAvgPool3dBackward, any_shape, [](In dy, In x, Out dx) {
  store(dx, at::_adaptive_avg_pool3d_backward(wide(dy), wide(x)));
});
SIM_OP(aclnnAdaptiveMaxPool3d, any_shape, [](In x, Ints size, Out y, Out index) {
  store({y, index}, at::adaptive_max_pool3d(x, size));
});
SIM_OP(aclnnAdaptiveMaxPool3dBackward, any_shape, [](In dy, In x, In index, Out dx) {
  store(dx, at::adaptive_max_pool3d_backward(dy, x, positions(index, x, 3)));
});

SIM_OP(aclnnMaxPool2dWithIndices, max_pool2d_rule,
       [](In x, Ints kernel, Ints stride, Ints pad, Ints dilation, bool ceil, Out y, Out index) {
  store({y, index}, maxima(x, kernel, stride, pad, dilation, ceil));
});
SIM_OP(aclnnMaxPool2dWithIndicesBackward, any_shape, max_pool2d_backward);
SIM_OP(aclnnMaxPool2dWithMask, max_pool2d_rule, max_pool2d_with_mask);
SIM_OP(aclnnMaxPool2dWithMaskBackward, any_shape, max_pool2d_with_mask_backward);
SIM_OP(aclnnMaxPool3dWithArgmax, any_shape,
       [](In x, Ints kernel, Ints stride, Ints pad, Ints dilation, bool ceil, Out y, Out index) {
  store({y, index}, at::max_pool3d_with_indices(x, kernel, stride, pad, dilation, ceil));
});
SIM_OP(aclnnMaxPool3dWithArgmaxBackward, any_shape,
       [](In dy, In x, In index, Ints kernel, Ints stride, Ints pad, Ints dilation, bool ceil, Out dx) {
  store(dx, at::max_pool3d_with_indices_backward(dy, x, kernel, stride, pad, dilation, ceil, positions(index, x, 3)));
});
SIM_OP(aclnnMaxUnpool2d, any_shape, [](In x, In index, Ints size, Out y) {
  store(y, at::max_unpool2d(x, index.to(at::kLong), size));
});
SIM_OP(aclnnMaxUnpool3d, any_shape, [](In x, In index, Ints size, Ints stride, Ints pad, Out y) {
  store(y, at::max_unpool3d(x, index.to(at::kLong), size, stride, pad));
});
// clang-format on

}  // namespace npusim
