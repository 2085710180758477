#include "ops/row.h"

#include <ATen/MemoryOverlap.h>
#include <ATen/WrapDimUtilsMulti.h>

namespace npu::kernels {

Tensor shaped(c10::IntArrayRef sizes, const Tensor& other, std::optional<at::ScalarType> dtype) {
  return new_tensor(sizes, {}, other.options().dtype(dtype.value_or(other.scalar_type())));
}

c10::DimVector reduced_dims(const Tensor& self, c10::OptionalIntArrayRef dims) {
  const bool all = !dims || dims->empty();
  const auto chosen = at::dim_list_to_bitset(all ? c10::OptionalIntArrayRef() : dims, self.dim());
  c10::DimVector list;
  for (int64_t d = 0; d < self.dim(); ++d) {
    if (chosen[d]) list.push_back(d);
  }
  return list;
}

Tensor reduced(const Tensor& self, c10::OptionalIntArrayRef dims, bool keepdim, std::optional<at::ScalarType> dtype) {
  const c10::DimVector covered = reduced_dims(self, dims);
  c10::DimVector sizes;
  for (int64_t d = 0; d < self.dim(); ++d) {
    const bool is_reduced = std::ranges::count(covered, d);
    if (keepdim || !is_reduced) sizes.push_back(is_reduced ? 1 : self.size(d));
  }
  return shaped(sizes, self, dtype);
}

void expect_same_dtype(const Tensor& first, std::initializer_list<std::optional<Tensor>> others) {
  for (OptionalTensor other : others) {
    TORCH_CHECK(!is_given(other) || other->dtype() == first.dtype(), "expected all tensors to have the same dtype, ",
                "but got ", first.dtype(), " and ", other->dtype());
  }
}

void expect_no_overlap(const Tensor& written, std::initializer_list<Tensor> read) {
  at::assert_no_internal_overlap(written);
  for (const Tensor& tensor : read) at::assert_no_overlap(written, tensor);
}

}  // namespace npu::kernels
