#include "generated/comparison.h"

namespace npu::kernels {

void isin_tensor_tensor(const Tensor& elements, const Tensor& test_elements, bool, bool invert, const Tensor& out) {
  constexpr int64_t kFewTests = 32;
  const at::ScalarType dtype = at::result_type(elements, test_elements);
  const Tensor wanted = elements.to(dtype), tests = test_elements.to(dtype).reshape({-1});
  if (tests.numel() == 1) {
    NPU_LAUNCH(aclnnEqTensor, wanted, tests.reshape({}), Out(out));
  } else if (tests.numel() <= kFewTests) {
    out.copy_(wanted.unsqueeze(-1).eq(tests).any(-1));
  } else {
    // NaN equals nothing, and would mislead the search.
    const Tensor sorted = std::get<0>(tests.sort());
    const Tensor searchable = sorted.is_floating_point() ? sorted.masked_fill(sorted.isnan(), INFINITY) : sorted;
    out.copy_(sorted.take(at::searchsorted(searchable, wanted.contiguous()).clamp_max_(tests.numel() - 1)).eq(wanted));
  }
  if (invert) out.logical_not_();
}

}  // namespace npu::kernels
