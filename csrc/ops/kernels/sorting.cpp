#include "generated/sorting.h"

namespace npu::kernels {
namespace {

// The values, and room for the inverse and the counts. aclnn takes an empty tensor for one that is not wanted.
struct UniqueOutputs {
  UniqueOutputs(const Tensor& self, std::optional<int64_t> dim, bool wants_inverse, bool wants_counts) {
    const int64_t most = dim ? self.size(*dim) : self.numel();
    values = dim ? like(self) : shaped({most}, self);
    inverse = wants_inverse && !dim ? like(self, at::kLong) : shaped({wants_inverse ? most : 0}, self, at::kLong);
    counts = shaped({wants_counts ? most : 0}, self, at::kLong);
  }

  // As on the CPU, each unique slice is contiguous.
  Tensor slices(int64_t dim) const { return values.movedim(dim, 0).contiguous().movedim(0, dim); }

  Tensor values, inverse, counts;
};

}  // namespace

Tensor searchsorted_tensor(const Tensor& sorted_sequence, const Tensor& self, bool out_int32, bool right,
                           std::optional<std::string_view> side, OptionalTensor sorter) {
  TORCH_CHECK(!side || side == "left" || side == "right",
              "torch.searchsorted(): side can only be 'left' or 'right' but got ", *side);
  TORCH_CHECK(!right || side != "left", "torch.searchsorted(): side and right can't be set to opposites, got side of ",
              "left while right was True");
  const Tensor out = like(self, out_int32 ? at::kInt : at::kLong);
  NPU_LAUNCH(aclnnSearchSorted, sorted_sequence, self, out_int32, right || side == "right", sorter, Out(out));
  return out;
}

Tensor bincount(const Tensor& self, OptionalTensor weights, int64_t minlength) {
  TORCH_CHECK(minlength >= 0, "minlength should be >= 0");
  TORCH_CHECK(self.dim() == 1 && at::isIntegralType(self.scalar_type(), /*includeBool=*/false),
              "bincount only supports 1-d non-negative integral inputs.");
  if (self.numel() == 0) return shaped({minlength}, self, at::kLong).zero_();
  at::ScalarType dtype = at::kLong;
  if (is_given(weights)) dtype = weights->dtype() == at::kFloat ? at::kFloat : at::kDouble;
  const int64_t largest = self.max().item<int64_t>();
  TORCH_CHECK(largest < INT64_MAX, "maximum value of input overflowed");
  const Tensor out = shaped({std::max(largest + 1, minlength)}, self, dtype);
  NPU_LAUNCH(aclnnBincount, self, weights, minlength, Out(out));
  return out;
}

Tensor nonzero_static(const Tensor& self, int64_t size, int64_t fill_value) {
  TORCH_CHECK(size >= 0, "nonzero_static: 'size' must be an non-negative integer");
  const Tensor found = self.nonzero().slice(0, 0, size);
  const Tensor out = shaped({size, self.dim()}, self, at::kLong).fill_(fill_value);
  out.slice(0, 0, found.size(0)).copy_(found);
  return out;
}

Tensor masked_select(const Tensor& self, const Tensor& mask) {
  TORCH_CHECK(mask.dtype() == at::kBool, "masked_select: expected BoolTensor for mask");
  const Tensor out = shaped({c10::multiply_integers(at::infer_size_dimvector(mask.sizes(), self.sizes()))}, self);
  NPU_LAUNCH(aclnnMaskedSelect, self, mask, Resizable{out});
  return out;
}

std::tuple<Tensor, Tensor, Tensor> unique2(const Tensor& self, bool sorted, bool return_inverse, bool return_counts) {
  const UniqueOutputs out(self, {}, return_inverse || return_counts, return_counts);
  NPU_LAUNCH(aclnnUnique2, self, sorted, return_inverse, return_counts, Resizable{out.values}, Out(out.inverse),
             Resizable{out.counts});
  return {out.values, return_inverse ? out.inverse : shaped({0}, out.inverse), out.counts};
}

std::tuple<Tensor, Tensor, Tensor> unique_dim(const Tensor& self, int64_t dim, bool sorted, bool return_inverse, bool) {
  const UniqueOutputs out(self, dim, true, true);
  NPU_LAUNCH(aclnnUniqueDim, self, sorted, return_inverse, dim, Resizable{out.values}, Out(out.inverse),
             Resizable{out.counts});
  return {out.slices(dim), out.inverse, out.counts};
}

std::tuple<Tensor, Tensor, Tensor> unique_consecutive(const Tensor& self, bool return_inverse, bool return_counts,
                                                      std::optional<int64_t> dim) {
  constexpr int64_t kNoDim = 1000;
  const UniqueOutputs out(self, dim, return_inverse, return_counts);
  NPU_LAUNCH(aclnnUniqueConsecutive, self, return_inverse, return_counts, dim.value_or(kNoDim), Resizable{out.values},
             Out(out.inverse), Resizable{out.counts});
  return {dim ? out.slices(*dim) : out.values, out.inverse, out.counts};
}

}  // namespace npu::kernels
