#include "generated/shape.h"

#include <c10/util/safe_numerics.h>

namespace npu::kernels {
namespace {

void check_window(c10::IntArrayRef kernel, c10::IntArrayRef dilation, c10::IntArrayRef padding,
                  c10::IntArrayRef stride) {
  TORCH_CHECK(kernel.size() == 2 && dilation.size() == 2 && padding.size() == 2 && stride.size() == 2,
              "kernel_size, dilation, padding and stride must each have two elements");
  TORCH_CHECK(std::min({kernel[0], kernel[1], dilation[0], dilation[1], stride[0], stride[1]}) > 0,
              "kernel size, dilation and stride should be greater than zero");
}

}  // namespace

void cat(const at::ITensorListRef& tensors, int64_t dim, const Tensor& out) {
  c10::SmallVector<Tensor, 8> parts;
  for (const Tensor& tensor : tensors) {
    if (tensor.numel()) parts.push_back(tensor.dtype() == out.dtype() ? tensor : tensor.to(out.dtype()));
  }
  if (!parts.empty()) NPU_LAUNCH(aclnnCat, parts, dim, Out(out));
}

// ATen's own way copies through a view of twice the rank, and a card takes at most eight dimensions.
Tensor repeat(const Tensor& self, c10::IntArrayRef repeats) {
  if (self.numel() && std::ssize(repeats) >= std::max<int64_t>(self.dim(), 1) && std::ranges::min(repeats) > 0) {
    c10::DimVector sizes(repeats);
    for (int64_t d = 1; d <= self.dim(); ++d) {
      int64_t& size = sizes[sizes.size() - d];
      TORCH_CHECK(!c10::mul_overflows(size, self.size(-d), &size), "repeating ", self.sizes(), " by ", repeats,
                  " overflows");
    }
    const Tensor out = shaped(sizes, self);
    if (attempt([&] { NPU_LAUNCH(aclnnRepeat, self, repeats, Out(out)); })) return out;
  }
  return at::native::repeat(self, repeats);
}

Tensor repeat_interleave_tensor(const Tensor& repeats, std::optional<int64_t> output_size) {
  TORCH_CHECK(repeats.dim() == 1, "repeat_interleave only accept 1D vector as repeat");
  TORCH_CHECK(repeats.dtype() == at::kLong || repeats.dtype() == at::kInt, "repeats has to be Long or Int tensor");
  TORCH_CHECK(output_size || repeats.ge(0).all().item<bool>(), "repeats can not be negative");
  const int64_t total = output_size ? *output_size : repeats.sum().item<int64_t>();
  const Tensor out = shaped({total}, repeats);
  NPU_LAUNCH(aclnnRepeatInterleaveTensor, repeats, total, Out(out));
  return out;
}

Tensor im2col(const Tensor& self, c10::IntArrayRef kernel_size, c10::IntArrayRef dilation, c10::IntArrayRef padding,
              c10::IntArrayRef stride) {
  check_window(kernel_size, dilation, padding, stride);
  TORCH_CHECK(self.dim() == 3 || self.dim() == 4,
              "Expected 3D or 4D (batch mode) tensor for input, but got: ", self.sizes());
  c10::DimVector sizes(self.sizes().slice(0, self.dim() - 2));
  sizes.back() *= kernel_size[0] * kernel_size[1];
  sizes.push_back(1);
  for (int64_t d = 0; d < 2; ++d) {
    const int64_t room = self.size(d - 2) + 2 * padding[d] - dilation[d] * (kernel_size[d] - 1) - 1;
    sizes.back() *= room < 0 ? 0 : room / stride[d] + 1;
  }
  const Tensor out = shaped(sizes, self);
  NPU_LAUNCH(aclnnIm2col, self, kernel_size, dilation, padding, stride, Out(out));
  return out;
}

Tensor col2im(const Tensor& self, c10::IntArrayRef output_size, c10::IntArrayRef kernel_size, c10::IntArrayRef dilation,
              c10::IntArrayRef padding, c10::IntArrayRef stride) {
  check_window(kernel_size, dilation, padding, stride);
  TORCH_CHECK(self.dim() == 2 || self.dim() == 3,
              "Expected 2D or 3D (batch mode) tensor for input, but got: ", self.sizes());
  c10::DimVector sizes(self.sizes().slice(0, self.dim() - 1));
  sizes.back() /= kernel_size[0] * kernel_size[1];
  sizes.append(output_size.begin(), output_size.end());
  const Tensor out = shaped(sizes, self);
  NPU_LAUNCH(aclnnIm2colBackward, self, output_size, kernel_size, dilation, padding, stride, Out(out));
  return out;
}

// The meta functions of these four make a contiguous output, which the CPU's kernels then lay out like the input.
Tensor replication_pad2d(const Tensor& self, c10::IntArrayRef padding) {
  const Tensor out = image_like(self, at::meta::replication_pad2d(self, padding).sizes());
  NPU_LAUNCH(aclnnReplicationPad2d, self, padding, Out(out));
  return out;
}

Tensor replication_pad3d(const Tensor& self, c10::IntArrayRef padding) {
  const Tensor out = image_like(self, at::meta::replication_pad3d(self, padding).sizes());
  NPU_LAUNCH(aclnnReplicationPad3d, self, padding, Out(out));
  return out;
}

Tensor reflection_pad3d(const Tensor& self, c10::IntArrayRef padding) {
  const Tensor out = image_like(self, at::meta::reflection_pad3d(self, padding).sizes());
  NPU_LAUNCH(aclnnReflectionPad3d, self, padding, Out(out));
  return out;
}

Tensor reflection_pad3d_backward(const Tensor& grad_output, const Tensor& self, c10::IntArrayRef padding) {
  const Tensor out = image_like(self, at::meta::reflection_pad3d_backward(grad_output, self, padding).sizes());
  NPU_LAUNCH(aclnnReflectionPad3dBackward, grad_output, self, padding, Out(out));
  return out;
}

}  // namespace npu::kernels
