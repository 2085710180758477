#include "generated/pooling.h"

#include <torch/library.h>

namespace npu::kernels {
namespace {

// A card is known to pool with indices only in float32.
Tensor wide_stand_in(const Tensor& out) {
  return out.scalar_type() == stats_dtype(out) ? out : at::empty_like(out, stats_dtype(out));
}

// When no gradient is needed, the CPU has a kernel of its own for this op, whose result is contiguous. ATen's way for
// other devices pools in two dimensions, and takes a transposed input for channels-last.
Tensor max_pool1d(const Tensor& self, c10::IntArrayRef kernel_size, c10::IntArrayRef stride, c10::IntArrayRef padding,
                  c10::IntArrayRef dilation, bool ceil_mode) {
  const Tensor result = pool_without_indices(
      [&] { return at::native::max_pool1d(self, kernel_size, stride, padding, dilation, ceil_mode); });
  return result.requires_grad() ? result : result.contiguous();
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  library.impl("max_pool1d", &max_pool1d);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("max_pool1d", &max_pool1d);
}

}  // namespace

void max_pool2d_with_indices(const Tensor& self, c10::IntArrayRef kernel_size, c10::IntArrayRef stride,
                             c10::IntArrayRef padding, c10::IntArrayRef dilation, bool ceil_mode, const Tensor& values,
                             const Tensor& indices) {
  const Tensor largest = wide_stand_in(values), found = at::empty_like(indices, at::kInt);
  NPU_LAUNCH(aclnnMaxPool2dWithIndices, widened(self), kernel_size, stride, padding, dilation, ceil_mode, Out(largest),
             Out(found));
  values.copy_(largest);
  indices.copy_(found);
}

void max_pool2d_with_indices_backward(const Tensor& grad_output, const Tensor& self, c10::IntArrayRef kernel_size,
                                      c10::IntArrayRef stride, c10::IntArrayRef padding, c10::IntArrayRef dilation,
                                      bool ceil_mode, const Tensor& indices, const Tensor& out) {
  const Tensor grad = wide_stand_in(out);
  NPU_LAUNCH(aclnnMaxPool2dWithIndicesBackward, widened(grad_output), widened(self), indices.to(at::kInt), kernel_size,
             stride, padding, dilation, ceil_mode, Out(grad));
  out.copy_(grad);
}

}  // namespace npu::kernels
