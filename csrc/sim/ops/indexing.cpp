// Gathering, scattering and embeddings. ATen checks every index, so one that is out of range fails the launch.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

// In a list of indices, a tensor of shape [0] stands for a whole dimension.
bool is_placeholder(In index) {
  return index.dim() == 1 && index.numel() == 0;
}

c10::List<std::optional<at::Tensor>> index_list(Ins indices) {
  c10::List<std::optional<at::Tensor>> list;
  for (In index : indices) list.push_back(is_placeholder(index) ? std::nullopt : std::optional(index));
  return list;
}

// Placeholders have the indexed tensor's dtype, which tells them from an index that is really empty.
bool selects_nothing(Ins indices, In x) {
  const auto is_empty_index = [&](In index) { return is_placeholder(index) && index.dtype() != x.dtype(); };
  return std::ranges::any_of(indices, is_empty_index) ||
         (!indices.empty() && std::ranges::all_of(indices, is_placeholder));
}

// Picking whole rows is what index_select does, with much less to set up. It takes no negative index.
void index(In x, Ins indices, Out y) {
  if (y.numel() == 0) return;
  if (indices.size() == 1 && indices[0].dim() == 1 && indices[0].scalar_type() == at::kLong &&
      indices[0].is_contiguous() && x.dim() > 0 && y.is_contiguous() && y.dtype() == x.dtype()) {
    const c10::ArrayRef rows(indices[0].const_data_ptr<int64_t>(), indices[0].numel());
    const auto is_row = [&](int64_t row) { return row >= 0 && row < x.size(0); };
    if (!rows.empty() && std::ranges::all_of(rows, is_row)) return void(at::cpu::index_select_out(y, x, 0, indices[0]));
  }
  at::cpu::index_out(y, x, index_list(indices));
}

std::string_view reduction_name(int64_t reduction) {
  constexpr std::string_view kNames[] = {"sum", "prod", "amax", "amin", "mean"};
  TORCH_CHECK(reduction >= 1 && reduction <= 5, "there is no reduction ", reduction);
  return kNames[reduction - 1];
}

void scatter(In self, int64_t dim, In index, In source, int64_t reduction) {
  reduction == 0 ? self.scatter_(dim, index, source)
                 : self.scatter_reduce_(dim, index, source, reduction_name(reduction));
}

void scatter_rule(In x, int64_t dim, In index, In source) {
  at::meta::scatter(x, dim, index, source);
}

void scatter_value_rule(In x, int64_t dim, In index, Value value) {
  at::meta::scatter(x, dim, index, value);
}

void embedding_rule(In weight, In index, In y) {
  TORCH_CHECK(weight.dim() == 2, "'weight' must be 2-D");
  TORCH_CHECK(index.dtype() == at::kLong || index.dtype() == at::kInt, "indices must be int32 or int64");
  TORCH_CHECK(y.numel() == index.numel() * weight.size(1), "the output has the wrong shape, ", y.sizes());
}

void embedding(In weight, In index, Out y) {
  contiguously(y, [&](Out out) {
    at::Tensor rows = out.view({index.numel(), weight.size(1)});
    at::index_select_out(rows, weight, 0, index.reshape({-1}));
  });
}

void embedding_backward(In dy, In index, int64_t rows, int64_t padding, bool by_frequency, Out dweight) {
  // ATen's gradient passes over such rows without a word.
  TORCH_CHECK(index.ge(0).logical_and_(index.lt(rows)).all().item<bool>(), "an index is out of range for ", rows,
              " rows");
  store(dweight, at::embedding_dense_backward(wide(dy), index, rows, padding, by_frequency));
}

// ATen leaves out, or sizes differently, the by-products that a mode does not need. Those are given as zeros.
void embedding_bag(In weight, In index, In offsets, bool by_frequency, int64_t mode, bool sparse, OptionalIn scales,
                   bool last_offset, int64_t padding, Out y, Out bag, Out sizes, Out argmax) {
  const auto results =
      at::_embedding_bag(weight, index, offsets, by_frequency, mode, sparse, scales, last_offset, padding);
  const at::Tensor bag_of_index = at::bucketize(at::arange(index.numel()), offsets.contiguous(), false, true) - 1;
  const at::Tensor counted =
      at::zeros({offsets.numel()}, at::kLong).index_add_(0, bag_of_index, index.ne(padding).to(at::kLong));
  store({y, bag, sizes}, std::tuple(std::get<0>(results), bag_of_index, counted.slice(0, 0, sizes.numel())));
  std::get<3>(results).numel() == argmax.numel() ? store(argmax, std::get<3>(results)) : void(argmax.zero_());
}

}  // namespace

// clang-format off
SIM_OP(aclnnGather, dry_run, [](In x, int64_t dim, In index, Out y) { SIM_ATEN(gather_out, y, x, dim, index); });
SIM_OP(aclnnIndexSelect, any_shape, [](In x, int64_t dim, In index, Out y) { at::index_select_out(y, x, dim, index); });
SIM_OP(aclnnTake, any_shape, [](In x, In index, Out y) { at::take_out(y, x, index.to(at::kLong)); });
SIM_OP(aclnnIndex, any_shape, index);
SIM_OP(aclnnInplacePut, any_shape, [](InOut x, In index, In source, bool add) {
  x.put_(index.to(at::kLong), source, add);
});
SIM_OP(aclnnInplaceMaskedScatter, any_shape, [](InOut x, In mask, In source) {
  x.masked_scatter_(mask.to(at::kBool), source);
});
SIM_OP(aclnnIndexPutImpl, any_shape, [](InOut x, Ins indices, In values, bool add, bool) {
  if (!selects_nothing(indices, x)) x.index_put_(index_list(indices), values.to(x.dtype()), add);
});

SIM_OP(aclnnIndexAdd, any_shape, [](In x, int64_t dim, In index, In source, Value alpha, Out y) {
  starting_from(x, y).index_add_(dim, index, source, alpha);
});
SIM_TWINS(aclnnIndexCopy, aclnnInplaceIndexCopy, any_shape, [](In x, int64_t dim, In index, In source, Out y) {
  starting_from(x, y).index_copy_(dim, index.to(at::kLong), source);
});
SIM_TWINS(aclnnIndexFill, aclnnInplaceIndexFill, any_shape, [](In x, int64_t dim, In index, Value v, Out y) {
  starting_from(x, y).index_fill_(dim, index.to(at::kLong), v);
});
SIM_TWINS(aclnnIndexFillTensor, aclnnInplaceIndexFillTensor, any_shape,
       [](In x, int64_t dim, Ints index, Value v, Out y) {
  starting_from(x, y).index_fill_(dim, at::tensor(index), v);
});
SIM_TWINS(aclnnScatter, aclnnInplaceScatter, scatter_rule,
       [](In x, int64_t dim, In index, In source, int64_t reduction, Out y) {
  scatter(starting_from(x, y), dim, index, source, reduction);
});
SIM_TWINS(aclnnScatterValue, aclnnInplaceScatterValue, scatter_value_rule,
       [](In x, int64_t dim, In index, Value v, int64_t reduction, Out y) {
  scatter(starting_from(x, y), dim, index, at::full({}, v, y.options()).expand_as(index), reduction);
});
SIM_OP(aclnnScatterAdd, scatter_rule, [](In x, int64_t dim, In index, In source, Out y) {
  starting_from(x, y).scatter_add_(dim, index, source);
});
SIM_TWINS(aclnnScatterReduce, aclnnInplaceScatterReduce, scatter_rule,
       [](In x, int64_t dim, In index, In source, int64_t reduction, bool include_self, Out y) {
  starting_from(x, y).scatter_reduce_(dim, index, source, reduction_name(reduction), include_self);
});

SIM_OP(aclnnEmbedding, embedding_rule, embedding);
SIM_OP(aclnnEmbeddingDenseBackward, any_shape, embedding_backward);
SIM_OP(aclnnEmbeddingRenorm, any_shape, [](InOut weight, In index, double limit, double p) {
  at::embedding_renorm_(weight, index, limit, p);
});
SIM_OP(aclnnEmbeddingBag, any_shape, embedding_bag);
SIM_OP(aclnnOneHot, any_shape, [](In x, int64_t depth, In on, In off, int64_t axis, Out y) {
  store(y, at::where(x.unsqueeze(-1) == at::arange(depth), on, off).movedim(-1, axis));
});
// clang-format on

}  // namespace npusim
