// Gathering and scattering. ATen checks every index, so one that is out of range fails the launch.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

// In a list of indices, a tensor of shape [0] stands for a whole dimension.
bool is_placeholder(In index) {
  return !index.defined() || (index.dim() == 1 && index.numel() == 0);
}

bool is_mask(In index) {
  return !is_placeholder(index) && (index.dtype() == at::kBool || index.dtype() == at::kByte);
}

c10::List<std::optional<at::Tensor>> index_list(Ins indices) {
  c10::List<std::optional<at::Tensor>> list;
  list.reserve(indices.size());
  for (In index : indices) list.push_back(is_placeholder(index) ? std::nullopt : std::optional(index));
  return list;
}

// Placeholders have the indexed tensor's dtype, which tells them from an index that is really empty.
bool selects_nothing(Ins indices, In self) {
  const auto is_empty_index = [&](In index) {
    return index.defined() && is_placeholder(index) && index.dtype() != self.dtype();
  };
  return std::ranges::any_of(indices, is_empty_index) ||
         (!indices.empty() && std::ranges::all_of(indices, is_placeholder));
}

// The shape of self[indices]. How many elements a mask picks depends on data, and is -1 here.
Shape indexed_sizes(In self, Ins indices) {
  Shape kept, picked;
  int64_t dim = 0, place = -1;
  bool has_mask = false;
  for (In index : indices) {
    const int64_t dims = is_mask(index) ? index.dim() : 1;
    TORCH_CHECK(dim + dims <= self.dim(), "there are too many indices for a tensor of shape ", self.sizes());
    if (is_placeholder(index)) {
      kept.push_back(self.size(dim));
    } else if (is_mask(index)) {
      TORCH_CHECK(same(index.sizes(), self.sizes().slice(dim, dims)), "a mask of shape ", index.sizes(),
                  " does not fit dimension ", dim, " of a tensor of shape ", self.sizes());
      has_mask = true;
    } else {
      TORCH_CHECK(index.dtype() == at::kLong || index.dtype() == at::kInt, "an index is ",
                  dtype_name(index.scalar_type()), ", but indices are int32, int64 or bool");
      picked = at::infer_size_dimvector(picked, index.sizes());
    }
    // What is picked goes where the indices are if they are neighbours, and otherwise first.
    if (!is_placeholder(index)) place = place == -1 || place == std::ssize(kept) ? std::ssize(kept) : -2;
    dim += dims;
  }
  if (has_mask && picked.empty()) picked.push_back(1);
  if (has_mask && picked.back() == 1) picked.back() = -1;
  kept.insert(kept.begin() + std::max<int64_t>(place, 0), picked.begin(), picked.end());
  return concat(kept, self.sizes().slice(dim));
}

// An index that is really empty cannot always be told from a placeholder, so an empty output is taken on trust.
Result index_result(In self, Ins indices, In out) {
  if (out.numel() == 0 && std::ranges::any_of(indices, is_placeholder)) return shaped(out.sizes(), self);
  Shape sizes = indexed_sizes(self, indices);
  for (int64_t d = 0; d < std::min(std::ssize(sizes), out.dim()); ++d) {
    if (sizes[d] < 0) sizes[d] = out.size(d);
  }
  return shaped(sizes, self);
}

Result index_put_result(Call& call, In self, Ins indices, In values) {
  if (selects_nothing(indices, self)) return self;
  const Shape sizes = indexed_sizes(self, indices);
  if (std::ranges::count(sizes, -1) == 0) expect_broadcasts(call, values, sizes);
  return self;
}

Result index_select_result(Call& call, In self, int64_t dim, In index) {
  expect_rank(call, index, 0, 1);
  return self.dim() == 0 ? along(self, dim) : shaped(with_size(self.sizes(), dim, index.numel()), self);
}

// A source with a slice for each index.
Result with_slices(Call& call, In self, int64_t dim, In index, In source) {
  const Result slices = index_select_result(call, self, dim, index);
  if (self.dim() && source.dim()) {
    expect_shape(call, source, slices.sizes);
  } else {
    expect_numel(call, source, index.numel());
  }
  return self;
}

std::string_view reduction_name(int64_t reduction) {
  constexpr std::string_view kNames[] = {"sum", "prod", "amax", "amin", "mean"};
  TORCH_CHECK(reduction >= 1 && reduction <= 5, "there is no reduction ", reduction);
  return kNames[reduction - 1];
}

// Runs an in-place op that accumulates, on `out` as a copy of `self`.
void accumulate(In self, Out out, c10::function_ref<void(In)> update) {
  rounding_once(out, [&](Out result) { update(starting_from(self, result)); });
}

void scatter(In self, int64_t dim, In index, In source, int64_t reduction, Out out) {
  if (reduction == 0) {
    starting_from(self, out).scatter_(dim, index, source);
    return;
  }
  accumulate(self, out, [&](In sums) { sums.scatter_reduce_(dim, index, wide(source), reduction_name(reduction)); });
}

void index_put(Out self, Ins indices, In values, bool accumulates) {
  if (selects_nothing(indices, self)) return;
  const auto put = [&](In target) { target.index_put_(index_list(indices), values.to(target.dtype()), accumulates); };
  if (accumulates) {
    accumulate(self, self, put);
  } else {
    put(self);
  }
}

Result put_result(Call& call, In self, In index, In source) {
  expect_numel(call, source, index.numel());
  return self;
}

Result masked_scatter_result(Call& call, In self, In mask) {
  expect_broadcasts(call, mask, self.sizes());
  return self;
}

Result index_fill_result(Call& call, In self, int64_t dim, In index) {
  expect_rank(call, index, 0, 1);
  return along(self, dim);
}

}  // namespace

SIM_OP(aclnnGather, (Gathered<In> self, int64_t dim, Index index, Out out), at::meta::gather(self, dim, index),
       at::cpu::gather_out(out, self, dim, index));
SIM_OP(aclnnIndexSelect, (Gathered<In> self, int64_t dim, Index index, Out out),
       index_select_result(call, self, dim, index), at::index_select_out(out, self, dim, index));
SIM_OP(aclnnTake, (Gathered<In> self, Index index, Out out), shaped(index.sizes(), self),
       at::take_out(out, self, index.to(at::kLong)));
SIM_OP(aclnnIndex, (Gathered<In> self, Indices indices, Out out), index_result(self, indices, out),
       if (out.numel()) at::cpu::index_out(out, self, index_list(indices)));

SIM_OP(aclnnInplacePut, (Scattered<InOut> self, Index index, Scattered<In> source, bool accumulates),
       put_result(call, self, index, source), self.put_(index.to(at::kLong), source, accumulates));
SIM_OP(aclnnInplaceMaskedScatter, (Copied<InOut> self, In mask, Copied<In> source),
       masked_scatter_result(call, self, mask), self.masked_scatter_(mask.to(at::kBool), source));
SIM_OP(aclnnIndexPutImpl, (Scattered<InOut> self, Indices indices, Scattered<In> values, bool accumulates, bool unsafe),
       index_put_result(call, self, indices, values), index_put(self, indices, values, accumulates));

SIM_OP(aclnnIndexAdd, (Scattered<In> self, int64_t dim, Index index, Scattered<In> source, Value alpha, Out out),
       with_slices(call, self, dim, index, source),
       accumulate(self, out, [&](In sums) { sums.index_add_(dim, index, wide(source), alpha); }));
SIM_TWINS(aclnnIndexCopy, aclnnInplaceIndexCopy,
          (Scattered<In> self, int64_t dim, Index index, Scattered<In> source, Out out),
          with_slices(call, self, dim, index, source),
          starting_from(self, out).index_copy_(dim, index.to(at::kLong), source));
SIM_TWINS(aclnnIndexFill, aclnnInplaceIndexFill,
          (Scattered<In> self, int64_t dim, Index index, Scattered<Value> value, Out out),
          index_fill_result(call, self, dim, index),
          starting_from(self, out).index_fill_(dim, index.to(at::kLong), value));
SIM_TWINS(aclnnIndexFillTensor, aclnnInplaceIndexFillTensor,
          (Scattered<In> self, int64_t dim, Ints index, Scattered<Value> value, Out out), along(self, dim),
          starting_from(self, out).index_fill_(dim, at::tensor(index), value));
SIM_TWINS(aclnnScatter, aclnnInplaceScatter,
          (Scattered<In> self, int64_t dim, Index index, Scattered<In> source, int64_t reduction, Out out),
          at::meta::scatter(self, dim, index, source), scatter(self, dim, index, source, reduction, out));
SIM_TWINS(aclnnScatterValue, aclnnInplaceScatterValue,
          (Scattered<In> self, int64_t dim, Index index, Scattered<Value> value, int64_t reduction, Out out),
          at::meta::scatter(self, dim, index, value),
          scatter(self, dim, index, at::full({}, value, out.options()).expand_as(index), reduction, out));
SIM_OP(aclnnScatterAdd, (Scattered<In> self, int64_t dim, Index index, Scattered<In> source, Out out),
       at::meta::scatter_add(self, dim, index, source),
       accumulate(self, out, [&](In sums) { sums.scatter_add_(dim, index, wide(source)); }));
SIM_TWINS(aclnnScatterReduce, aclnnInplaceScatterReduce,
          (Scattered<In> self, int64_t dim, Index index, Scattered<In> source, int64_t reduction, bool include_self,
           Out out),
          at::meta::scatter_reduce(self, dim, index, source, reduction_name(reduction), include_self),
          accumulate(self, out, [&](In sums) {
            sums.scatter_reduce_(dim, index, wide(source), reduction_name(reduction), include_self);
          }));

}  // namespace npusim
