// Sorting, selection, search and counting.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

constexpr int64_t kNoDim = 1000;

std::optional<at::Tensor> if_given(In tensor) {
  return tensor.defined() ? std::optional(tensor.contiguous()) : std::nullopt;
}

// An output that the client does not want is an empty tensor.
void store_unique(const std::tuple<at::Tensor, at::Tensor, at::Tensor>& results, Resizable values, In inverse,
                  const Resizable* counts) {
  values.assign(std::get<0>(results));
  store(inverse, std::get<1>(results));
  if (counts && counts->tensor.numel()) counts->assign(std::get<2>(results));
}

}  // namespace

// clang-format off
SIM_OP(aclnnSort, same_shape, [](In x, bool stable, int64_t dim, bool descending, Out y, Out index) {
  store({y, index}, at::sort(x, std::optional(stable), dim, descending));
});
SIM_OP(aclnnTopk, dry_run, [](In x, int64_t k, int64_t dim, bool largest, bool sorted, Out y, Out index) {
  SIM_ATEN(topk_out, y, index, x, k, dim, largest, sorted);
});
SIM_OP(aclnnKthvalue, any_shape, [](In x, int64_t k, int64_t dim, bool keep, Out y, Out index) {
  store({y, index}, at::kthvalue(x, k, dim, keep));
});
SIM_OP(aclnnMedian, reduces_all, [](In x, Out y) { store(y, at::median(x)); });
SIM_OP(aclnnNanMedian, reduces_all, [](In x, Out y) { store(y, at::nanmedian(x)); });
SIM_OP(aclnnMedianDim, reduces, [](In x, int64_t dim, bool keep, Out y, Out index) {
  store({y, index}, at::median(x, dim, keep));
});
SIM_OP(aclnnNanMedianDim, reduces, [](In x, int64_t dim, bool keep, Out y, Out index) {
  store({y, index}, at::nanmedian(x, dim, keep));
});

SIM_OP(aclnnSearchSorted, any_shape, [](In sorted, In x, bool int32, bool right, OptionalIn sorter, Out index) {
  store(index, at::searchsorted(sorted.contiguous(), x.contiguous(), int32, right, std::nullopt, if_given(sorter)));
});
SIM_OP(aclnnSearchSorteds, reduces_all, [](In sorted, Value x, bool int32, bool right, OptionalIn sorter, Out index) {
  store(index, at::searchsorted(sorted.contiguous(), x, int32, right, std::nullopt, if_given(sorter)));
});
SIM_OP(aclnnBucketize, any_shape, [](In x, In edges, bool int32, bool right, Out index) {
  store(index, at::bucketize(x.contiguous(), edges.contiguous(), int32, right));
});
SIM_OP(aclnnBincount, any_shape, [](In x, OptionalIn weights, int64_t, Out y) {
  store(y, at::bincount(x, weights, y.numel()));
});
SIM_OP(aclnnHistc, any_shape, [](In x, int64_t bins, Value low, Value high, Out y) {
  store(y, at::histc(x.is_floating_point() ? x : x.to(at::kDouble), bins, low, high));
});

SIM_OP(aclnnNonzero, any_shape, [](In x, Resizable index) { index.assign(at::nonzero(x)); });
SIM_OP(aclnnNonzeroV2, any_shape, [](In x, Resizable index) {
  index.assign(at::nonzero(x.dim() ? x : x.view({1})).t());
});
SIM_OP(aclnnMaskedSelect, any_shape, [](In x, In mask, Resizable y) {
  y.assign(at::masked_select(x, mask.to(at::kBool)));
});
SIM_OP(aclnnUnique, any_shape, [](In x, bool, bool, Resizable y, Out inverse) {
  store_unique(at::_unique2(x, true, true, true), y, inverse, nullptr);
});
SIM_OP(aclnnUnique2, any_shape, [](In x, bool, bool, bool, Resizable y, Out inverse, Resizable counts) {
  store_unique(at::_unique2(x, true, true, true), y, inverse, &counts);
});
SIM_OP(aclnnUniqueDim, any_shape, [](In x, bool, bool, int64_t dim, Resizable y, Out inverse, Resizable counts) {
  store_unique(at::unique_dim(x, dim, true, true, true), y, inverse, &counts);
});
SIM_OP(aclnnUniqueConsecutive, any_shape,
       [](In x, bool, bool, int64_t dim, Resizable y, Out inverse, Resizable counts) {
  const auto along = dim == kNoDim ? std::nullopt : std::optional(dim);
  store_unique(at::unique_consecutive(x, true, true, along), y, inverse, &counts);
});
// clang-format on

}  // namespace npusim
