// Embeddings.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

void embedding(In weight, In index, Out out) {
  contiguously(out, [&](Out dense) {
    at::Tensor rows = dense.view({index.numel(), weight.size(1)});
    at::index_select_out(rows, weight, 0, index.reshape({-1}));
  });
}

Result embedding_gradient(Call& call, In grad, In index, int64_t rows) {
  expect_numel(call, index, c10::multiply_integers(leading(grad, 1)));
  return shaped({rows, grad.size(-1)}, grad);
}

void embedding_backward(In grad, In index, int64_t rows, int64_t padding, bool by_frequency, Out grad_weight) {
  // ATen's gradient passes over such rows without a word.
  TORCH_CHECK(index.ge(0).logical_and_(index.lt(rows)).all().item<bool>(), "an index is out of range for ", rows,
              " rows");
  store(grad_weight, at::embedding_dense_backward(wide(grad), index, rows, padding, by_frequency));
}

constexpr int64_t kMaxMode = 2;

Results bag_results(Call& call, In weight, In index, In offsets, int64_t mode, In scales, bool last_offset) {
  expect_rank(call, weight, 2, 2);
  expect_rank(call, index, 1, 1);
  expect_rank(call, offsets, 1, 1);
  expect_shape(call, scales, index.sizes());
  const int64_t bags = offsets.numel() - last_offset;
  const Shape sizes{bags, weight.size(1)};
  return several(shaped(sizes, weight), shaped(index.sizes()), shaped({bags}),
                 shaped(mode == kMaxMode ? sizes : Shape{bags}));
}

// ATen leaves out, or sizes differently, the by-products that a mode does not need. Those are given as zeros.
void embedding_bag(In weight, In index, In offsets, bool by_frequency, int64_t mode, bool sparse, In scales,
                   bool last_offset, int64_t padding, Out out, In bag, Out sizes, In argmax) {
  TORCH_CHECK(offsets.diff().ge(0).all().item<bool>(), "the offsets must not decrease");
  const auto results =
      at::_embedding_bag(weight, index, offsets, by_frequency, mode, sparse, scales, last_offset, padding);
  const at::Tensor bag_of_index = at::bucketize(at::arange(index.numel()), offsets.contiguous(), false, true) - 1;
  const at::Tensor counted =
      at::zeros({offsets.numel()}, at::kLong).index_add_(0, bag_of_index, index.ne(padding).to(at::kLong));
  store({out, bag, sizes}, std::tuple(std::get<0>(results), bag_of_index, counted.slice(0, 0, sizes.numel())));
  store(argmax, mode == kMaxMode ? std::get<3>(results) : at::zeros_like(sizes));
}

Result one_hot_result(Call& call, In self, int64_t depth, In on, In off, int64_t axis) {
  expect_numel(call, on, 1);
  expect_numel(call, off, 1);
  Shape sizes(self.sizes());
  sizes.insert(sizes.begin() + at::maybe_wrap_dim(axis, self.dim() + 1), depth);
  return shaped(sizes, on);
}

Result embedding_result(Call& call, In weight, In index) {
  expect_rank(call, weight, 2, 2);
  return shaped(concat(index.sizes(), weight.size(1)), weight);
}

Result renormed_table(Call& call, In weight) {
  expect_rank(call, weight, 2, 2);
  return weight;
}

Results coalesce_results(Call& call, In unique, In places, In indices, In values) {
  call.leave_unread(unique);
  expect_rank(call, unique, 1, 1);
  expect_rank(call, indices, 2, 2);
  expect_shape(call, places, indices.size(0));
  TORCH_CHECK(values.dim() > 0 && values.size(0) == indices.size(0), "there are ", indices.size(0),
              " indices for values of shape ", values.sizes());
  return several(shaped({unique.size(0), indices.size(1)}, indices),
                 shaped(with_size(values.sizes(), 0, unique.size(0)), values));
}

}  // namespace

SIM_OP(aclnnEmbedding, (Gathered<In> weight, Index index, Out out), embedding_result(call, weight, index),
       embedding(weight, index, out));
SIM_OP(aclnnEmbeddingDenseBackward,
       (In grad, Index index, int64_t rows, int64_t padding, bool by_frequency, Out grad_weight),
       embedding_gradient(call, grad, index, rows),
       embedding_backward(grad, index, rows, padding, by_frequency, grad_weight));
SIM_OP(aclnnEmbeddingRenorm, (InOut weight, Index index, double limit, double p), renormed_table(call, weight),
       at::embedding_renorm_(weight, index, limit, p));
SIM_OP(aclnnEmbeddingBag,
       (In weight, Index index, Index offsets, bool by_frequency, int64_t mode, bool sparse, OptionalIn scales,
        bool last_offset, int64_t padding, Out out, OptionalOut bag, IndexOut sizes, OptionalOut argmax),
       bag_results(call, weight, index, offsets, mode, scales, last_offset),
       embedding_bag(weight, index, offsets, by_frequency, mode, sparse, scales, last_offset, padding, out, bag, sizes,
                     argmax));
SIM_OP(aclnnOneHot, (In self, int64_t depth, In on, In off, int64_t axis, Out out),
       one_hot_result(call, self, depth, on, off, axis),
       store(out, at::where(self.unsqueeze(-1) == at::arange(depth), on, off).movedim(-1, axis)));
// Adds up the rows of a sparse tensor that share an index. `places` says where each row goes.
SIM_OP(aclnnCoalesceSparse, (In unique, Index places, In indices, In values, Out new_indices, Out new_values),
       coalesce_results(call, unique, places, indices, values),
       new_indices.zero_().index_copy_(0, places.to(at::kLong), indices.to(new_indices.scalar_type()));
       new_values.zero_().index_add_(0, places, values.to(new_values.scalar_type())));

}  // namespace npusim
