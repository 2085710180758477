#include "generated/comparison.h"

namespace npu::kernels {

void isin_tensor_tensor(const Tensor& elements, const Tensor& test_elements, bool, bool invert, const Tensor& out) {
  constexpr int64_t kFewTests = 32;
  const at::ScalarType dtype = at::result_type(elements, test_elements);
  const Tensor wanted = elements.to(dtype), tests = test_elements.to(dtype).reshape({-1});
  // Comparing every pair takes memory for each, so many tests are sorted and searched instead.
  if (tests.numel() <= kFewTests) {
    Tensor found = out;
    at::any_out(found, wanted.unsqueeze(-1).eq(tests), -1);
  } else {
    // NaN equals nothing, and would mislead the search.
    const Tensor sorted = std::get<0>(tests.sort());
    const Tensor searchable = sorted.is_floating_point() ? sorted.masked_fill(sorted.isnan(), INFINITY) : sorted;
    out.copy_(sorted.take(at::searchsorted(searchable, wanted.contiguous()).clamp_max_(tests.numel() - 1)).eq(wanted));
  }
  if (invert) out.logical_not_();
}

}  // namespace npu::kernels
