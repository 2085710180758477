#pragma once

#include <ATen/native/Pool.h>

#include "ops/row.h"

namespace npu::kernels {

// An output like `self`, but for its last dimensions.
inline Tensor resized(const Tensor& self, c10::IntArrayRef last, bool keeps_format = true) {
  const int64_t leading = self.dim() - std::ssize(last);
  TORCH_CHECK(leading == 1 || leading == 2, "Expected ", last.size() + 1, "D or ", last.size() + 2,
              "D tensor, but got sizes ", self.sizes());
  c10::DimVector sizes(self.sizes().slice(0, leading));
  sizes.append(last.begin(), last.end());
  return keeps_format ? image_like(self, sizes) : shaped(sizes, self);
}

// The same for 3-D max pooling, which keeps channels last in a volume with no batch too.
inline Tensor volume_like(const Tensor& self, c10::IntArrayRef last) {
  if (self.dim() != 4) return resized(self, last);
  const bool channels_last = !self.is_contiguous() && self.movedim(0, -1).is_contiguous();
  return channels_last ? shaped({last[0], last[1], last[2], self.size(0)}, self).movedim(-1, 0)
                       : resized(self, last, /*keeps_format=*/false);
}

inline Tensor pooled3d(const Tensor& self, c10::IntArrayRef kernel, c10::IntArrayRef stride, c10::IntArrayRef padding,
                       c10::IntArrayRef dilation, bool ceil_mode) {
  const auto at_dim = [](c10::IntArrayRef values, int64_t d) {
    TORCH_CHECK(values.size() == 1 || values.size() == 3,
                "max_pool3d: expected a single int, or a tuple of three ints");
    return values[values.size() == 1 ? 0 : d];
  };
  TORCH_CHECK(self.dim() == 4 || self.dim() == 5, "non-empty 4D or 5D (batch mode) tensor expected for input");
  std::array<int64_t, 3> sizes{};
  for (int64_t d = 0; d < 3; ++d) {
    const int64_t step = at_dim(stride.empty() ? kernel : stride, d);
    sizes[d] = at::native::pooling_output_shape(self.size(d - 3), at_dim(kernel, d), at_dim(padding, d), step,
                                                at_dim(dilation, d), ceil_mode);
    sizes[d] = std::max<int64_t>(sizes[d], 0);  // the operator says what is wrong
  }
  return volume_like(self, sizes);
}

}  // namespace npu::kernels
