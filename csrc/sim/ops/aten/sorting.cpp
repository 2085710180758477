// Sorting, search and counting.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

constexpr int64_t kNoDim = 1000;
constexpr DtypeSet kIndexDtypes = bit(at::kLong) | bit(at::kInt);

std::optional<at::Tensor> if_given(In tensor) {
  return tensor.defined() ? std::optional(tensor.contiguous()) : std::nullopt;
}

// A single sequence serves values of any shape. Otherwise there is one for each of their rows.
Result search_result(Call& call, In sorted, Ints values, In sorter) {
  const Ints rows = leading(sorted, 1);
  TORCH_CHECK(rows.empty() || (values.size() == rows.size() + 1 && same(values.slice(0, rows.size()), rows)),
              "values of shape ", values, " do not go with sequences of shape ", sorted.sizes());
  expect_shape(call, sorter, sorted.sizes());
  return shaped(values);
}

// The client has read the largest value, and sized the output for it.
Result bincount_result(Call& call, In self, In weights, int64_t minlength, In out) {
  expect_rank(call, self, 1, 1);
  expect_shape(call, weights, self.sizes());
  return shaped({std::max(minlength, out.numel())});
}

// The values, the inverse and the counts. An output that the client does not want is an empty tensor.
Results unique_results(In self, int64_t dim, std::optional<bool> wants_counts) {
  const bool is_flat = dim == kNoDim;
  const int64_t most = is_flat ? self.numel() : self.size(dim);
  Results results = several(room_for(self.sizes(), holders_of(self.scalar_type())),
                            shaped(is_flat ? self.sizes() : Ints(most), kIndexDtypes));
  if (wants_counts) results.push_back(if_wanted(*wants_counts, room_for(most, kIndexDtypes)));
  return results;
}

void store_unique(const std::tuple<at::Tensor, at::Tensor, at::Tensor>& results, Resizable values, In inverse,
                  const Resizable* counts) {
  values.assign(std::get<0>(results));
  store(inverse, std::get<1>(results));
  if (counts) counts->assign(std::get<2>(results));
}

Result buckets_result(Call& call, In self, In edges) {
  expect_rank(call, edges, 1, 1);
  return shaped(self.sizes());
}

}  // namespace

SIM_ATEN_OP(aclnnSort, (In self, bool stable, int64_t dim, bool descending, Out out, IndexOut index), sort, self,
            std::optional(stable), dim, descending);
SIM_ATEN_OP(aclnnTopk, (In self, int64_t k, int64_t dim, bool largest, bool sorted, Out out, IndexOut index), topk,
            self, k, dim, largest, sorted);

SIM_OP(aclnnSearchSorted, (In sorted, In self, bool int32, bool right, OptionalIn sorter, IndexOut index),
       search_result(call, sorted, self.sizes(), sorter),
       store(index,
             at::searchsorted(sorted.contiguous(), self.contiguous(), int32, right, std::nullopt, if_given(sorter))));
SIM_OP(aclnnSearchSorteds, (In sorted, Value self, bool int32, bool right, OptionalIn sorter, IndexOut index),
       search_result(call, sorted, {}, sorter),
       store(index, at::searchsorted(sorted.contiguous(), self, int32, right, std::nullopt, if_given(sorter))));
SIM_OP(aclnnBucketize, (In self, In edges, bool int32, bool right, IndexOut index), buckets_result(call, self, edges),
       store(index, at::bucketize(self.contiguous(), edges.contiguous(), int32, right)));
SIM_OP(aclnnBincount, (In self, OptionalIn weights, int64_t minlength, Out out),
       bincount_result(call, self, weights, minlength, out), store(out, at::bincount(self, weights, out.numel())));
SIM_OP(aclnnHistc, (In self, int64_t bins, Value low, Value high, Out out), shaped({bins}),
       store(out, at::histc(self.is_floating_point() ? self : self.to(at::kDouble), bins, low, high)));

SIM_OP(aclnnNonzero, (In self, Resizable index), room_for({self.numel(), self.dim()}, kIndexDtypes),
       index.assign(at::nonzero(self)));
SIM_OP(aclnnNonzeroV2, (In self, Resizable index),
       room_for({std::max<int64_t>(self.dim(), 1), self.numel()}, kIndexDtypes),
       index.assign(at::nonzero(self.dim() ? self : self.view({1})).t()));
SIM_OP(aclnnMaskedSelect, (Gathered<In> self, In mask, Resizable out),
       room_for(broadcast(call).sizes, holders_of(self.scalar_type())),
       out.assign(at::masked_select(self, mask.to(at::kBool))));
SIM_OP(aclnnUnique, (In self, bool sorted, bool wants_inverse, Resizable out, OptionalOut inverse),
       unique_results(self, kNoDim, {}), store_unique(at::_unique2(self, true, true, true), out, inverse, nullptr));
SIM_OP(aclnnUnique2,
       (In self, bool sorted, bool wants_inverse, bool wants_counts, Resizable out, OptionalOut inverse,
        Resizable counts),
       unique_results(self, kNoDim, wants_counts),
       store_unique(at::_unique2(self, true, true, true), out, inverse, wants_counts ? &counts : nullptr));
SIM_OP(aclnnUniqueDim,
       (In self, bool sorted, bool wants_inverse, int64_t dim, Resizable out, OptionalOut inverse, Resizable counts),
       unique_results(self, dim, true),
       store_unique(at::unique_dim(self, dim, true, true, true), out, inverse, &counts));
SIM_OP(aclnnUniqueConsecutive,
       (In self, bool wants_inverse, bool wants_counts, int64_t dim, Resizable out, OptionalOut inverse,
        Resizable counts),
       unique_results(self, dim, wants_counts),
       store_unique(at::unique_consecutive(self, true, true, dim == kNoDim ? std::nullopt : std::optional(dim)), out,
                    inverse, wants_counts ? &counts : nullptr));

}  // namespace npusim
