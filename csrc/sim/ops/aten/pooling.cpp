// Pooling.
#include <ATen/native/Pool.h>

#include "sim/ops/kernel.h"

namespace npusim {
namespace {

std::optional<int64_t> if_nonzero(int64_t divisor) {
  return divisor ? std::optional(divisor) : std::nullopt;
}

// The input, with or without a batch, with its last `dims` sizes replaced.
Result resized(Call& call, In self, Ints size, int64_t dims) {
  expect_rank(call, self, dims + 1, dims + 2);
  TORCH_CHECK(std::ssize(size) == dims, "the size is ", size, " where ", dims, " values are needed");
  return shaped(concat(leading(self, dims), size), self);
}

Result adaptive_gradient(Call& call, In grad, In self, int64_t dims, In index = {}) {
  const Result pooled = resized(call, self, grad.sizes().slice(leading(grad, dims).size()), dims);
  expect_shape(call, index, pooled.sizes);
  return gradient(call, self, grad, pooled.sizes);
}

Shape maxima_2d(In self, Ints kernel, Ints stride, Ints padding, Ints dilation, bool ceil) {
  return Shape(std::get<0>(at::meta::max_pool2d_with_indices(self, kernel, stride, padding, dilation, ceil)).sizes());
}

Shape maxima_3d(Call& call, In self, Ints kernel, Ints stride, Ints padding, Ints dilation, bool ceil) {
  const auto of = [](Ints values, int d) {
    TORCH_CHECK(values.size() == 1 || values.size() == 3, "an argument is ", values, " where 1 or 3 values are needed");
    return values[values.size() == 1 ? 0 : d];
  };
  expect_rank(call, self, 4, 5);
  Shape sizes(leading(self, 3));
  for (int d = 0; d < 3; ++d) {
    sizes.push_back(at::native::pooling_output_shape<int64_t>(self.size(d - 3), of(kernel, d), of(padding, d),
                                                              of(stride.empty() ? kernel : stride, d), of(dilation, d),
                                                              ceil));
  }
  return sizes;
}

Results with_index(In self, Ints sizes) {
  return several(shaped(sizes, self), shaped(sizes));
}

Result maxima_gradient(Call& call, In grad, In self, In index, Ints sizes) {
  expect_shape(call, index, sizes);
  return gradient(call, self, grad, sizes);
}

// ATen's gradients write at these positions without looking, so they are checked here.
at::Tensor positions(In index, In self, int64_t dims) {
  const int64_t plane = c10::multiply_integers(self.sizes().slice(self.dim() - dims));
  if (index.numel()) {
    const auto [low, high] = at::aminmax(index);
    TORCH_CHECK(low.item<int64_t>() >= 0 && high.item<int64_t>() < plane, "an index is out of range for ", plane,
                " positions");
  }
  return index.to(at::kLong);
}

// The mask has the shape that torch_npu gives it.
Results with_mask(In self, Ints kernel, Ints sizes) {
  const int64_t blocks = (sizes.end()[-1] * sizes.end()[-2] + 15) / 16 + 1;
  return several(shaped(sizes, self),
                 shaped(concat(leading(self, 2), {kernel.front() * kernel.back(), 32 * blocks}), bit(at::kChar)));
}

Result masked_gradient(Call& call, In grad, In self, In mask, Ints kernel, Ints sizes) {
  expect_shape(call, mask, with_mask(self, kernel, sizes)[1].sizes);
  return gradient(call, self, grad, sizes);
}

// What a card puts in the mask is not known, and clients treat it as opaque. Here it holds int32 indices. It is too
// small for those only if the window has one element, and then the gradient finds them again.
bool fits(In mask, In out) {
  return mask.is_contiguous() && mask.nbytes() >= out.numel() * sizeof(int32_t);
}

at::Tensor indices_in(In mask, In out) {
  return at::from_blob(mask.mutable_data_ptr(), out.sizes(), at::kInt);
}

void max_pool2d_with_mask(In self, Ints kernel, Ints stride, Ints padding, Ints dilation, bool ceil, Out out,
                          Out mask) {
  const auto [pooled, index] = at::max_pool2d_with_indices(self, kernel, stride, padding, dilation, ceil);
  store(out, pooled);
  if (fits(mask, out)) store(indices_in(mask.zero_(), out), index);
}

at::Tensor max_pool2d_backward(In grad, In self, In index, Ints kernel, Ints stride, Ints padding, Ints dilation,
                               bool ceil) {
  return at::max_pool2d_with_indices_backward(wide(grad), wide(self), kernel, stride, padding, dilation, ceil,
                                              positions(index, self, 2));
}

Result unpooled(Call& call, In self, In index, Ints size, int64_t dims) {
  expect_shape(call, index, self.sizes());
  return resized(call, self, size, dims);
}

}  // namespace

SIM_ATEN_OP(aclnnAvgPool2d,
            (In self, Ints kernel, Ints stride, Ints padding, bool ceil, bool count_padding, int64_t divisor,
             int8_t cube_math, Out out),
            avg_pool2d, self, kernel, stride, padding, ceil, count_padding, if_nonzero(divisor));
SIM_ATEN_OP(aclnnAvgPool2dBackward,
            (In grad, In self, Ints kernel, Ints stride, Ints padding, bool ceil, bool count_padding, int64_t divisor,
             int8_t cube_math, Out grad_input),
            avg_pool2d_backward, grad, self, kernel, stride, padding, ceil, count_padding, if_nonzero(divisor));
SIM_ATEN_OP(aclnnAvgPool3d,
            (In self, Ints kernel, Ints stride, Ints padding, bool ceil, bool count_padding, int64_t divisor, Out out),
            avg_pool3d, self, kernel, stride, padding, ceil, count_padding, if_nonzero(divisor));
SIM_ATEN_OP(aclnnAvgPool3dBackward,
            (In grad, In self, Ints kernel, Ints stride, Ints padding, bool ceil, bool count_padding, int64_t divisor,
             Out grad_input),
            avg_pool3d_backward, grad, self, kernel, stride, padding, ceil, count_padding, if_nonzero(divisor));

SIM_OP(aclnnAdaptiveAvgPool2d, (In self, Ints size, Out out), resized(call, self, size, 2),
       store(out, at::_adaptive_avg_pool2d(wide(self), size)));
SIM_OP(aclnnAdaptiveAvgPool2dBackward, (In grad, In self, Out grad_input), adaptive_gradient(call, grad, self, 2),
       store(grad_input, at::_adaptive_avg_pool2d_backward(wide(grad), wide(self))));
SIM_OP(aclnnAdaptiveAvgPool3d, (In self, Ints size, Out out), resized(call, self, size, 3),
       store(out, at::_adaptive_avg_pool3d(wide(self), size)));
SIM_OP(aclnnAdaptiveAvgPool3dBackward, (In grad, In self, Out grad_input), adaptive_gradient(call, grad, self, 3),
       store(grad_input, at::_adaptive_avg_pool3d_backward(wide(grad), wide(self))));
SIM_ATEN_OP(aclnnAdaptiveMaxPool2d, (In self, Ints size, Out out, IndexOut index), adaptive_max_pool2d, self, size);
SIM_OP(aclnnAdaptiveMaxPool2dBackward, (In grad, In self, Index index, Out grad_input),
       adaptive_gradient(call, grad, self, 2, index),
       store(grad_input, at::adaptive_max_pool2d_backward(wide(grad), wide(self), positions(index, self, 2))));
SIM_ATEN_OP(aclnnAdaptiveMaxPool3d, (In self, Ints size, Out out, IndexOut index), adaptive_max_pool3d, self, size);
SIM_OP(aclnnAdaptiveMaxPool3dBackward, (In grad, In self, Index index, Out grad_input),
       adaptive_gradient(call, grad, self, 3, index),
       store(grad_input, at::adaptive_max_pool3d_backward(wide(grad), wide(self), positions(index, self, 3))));

SIM_ATEN_OP(aclnnMaxPool2dWithIndices,
            (In self, Ints kernel, Ints stride, Ints padding, Ints dilation, bool ceil, Out out, IndexOut index),
            max_pool2d_with_indices, self, kernel, stride, padding, dilation, ceil);
SIM_OP(aclnnMaxPool2dWithIndicesBackward,
       (In grad, In self, Index index, Ints kernel, Ints stride, Ints padding, Ints dilation, bool ceil,
        Out grad_input),
       maxima_gradient(call, grad, self, index, maxima_2d(self, kernel, stride, padding, dilation, ceil)),
       store(grad_input, max_pool2d_backward(grad, self, index, kernel, stride, padding, dilation, ceil)));
SIM_OP(aclnnMaxPool2dWithMask,
       (In self, Ints kernel, Ints stride, Ints padding, Ints dilation, bool ceil, Out out, Out mask),
       with_mask(self, kernel, maxima_2d(self, kernel, stride, padding, dilation, ceil)),
       max_pool2d_with_mask(self, kernel, stride, padding, dilation, ceil, out, mask));
SIM_OP(aclnnMaxPool2dWithMaskBackward,
       (In grad, In self, In mask, Ints kernel, Ints stride, Ints padding, Ints dilation, bool ceil, Out grad_input),
       masked_gradient(call, grad, self, mask, kernel, maxima_2d(self, kernel, stride, padding, dilation, ceil)),
       const at::Tensor index = fits(mask, grad) ? indices_in(mask, grad)
                                                 : std::get<1>(at::max_pool2d_with_indices(self, kernel, stride,
                                                                                           padding, dilation, ceil));
       store(grad_input, max_pool2d_backward(grad, self, index, kernel, stride, padding, dilation, ceil)));
SIM_OP(aclnnMaxPool3dWithArgmax,
       (In self, Ints kernel, Ints stride, Ints padding, Ints dilation, bool ceil, Out out, IndexOut index),
       with_index(self, maxima_3d(call, self, kernel, stride, padding, dilation, ceil)),
       store({out, index}, at::max_pool3d_with_indices(self, kernel, stride, padding, dilation, ceil)));
SIM_OP(aclnnMaxPool3dWithArgmaxBackward,
       (In grad, In self, Index index, Ints kernel, Ints stride, Ints padding, Ints dilation, bool ceil,
        Out grad_input),
       maxima_gradient(call, grad, self, index, maxima_3d(call, self, kernel, stride, padding, dilation, ceil)),
       store(grad_input, at::max_pool3d_with_indices_backward(wide(grad), wide(self), kernel, stride, padding, dilation,
                                                              ceil, positions(index, self, 3))));

SIM_OP(aclnnMaxUnpool2d, (In self, Index index, Ints size, Out out), unpooled(call, self, index, size, 2),
       store(out, at::max_unpool2d(self, index.to(at::kLong), size)));
SIM_OP(aclnnMaxUnpool3d, (In self, Index index, Ints size, Ints stride, Ints padding, Out out),
       unpooled(call, self, index, size, 3),
       store(out, at::max_unpool3d(self, index.to(at::kLong), size, stride, padding)));

}  // namespace npusim
