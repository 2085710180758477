// EmbeddingBag, composed from gathers and scatters: what aclnnEmbeddingBag puts in its by-products is not known.
#include "generated/embedding.h"

namespace npu::kernels {
namespace {

enum Mode : int64_t { kSum = 0, kMean = 1, kMax = 2 };

void check_bags(const Tensor& weight, const Tensor& indices, const Tensor& offsets, int64_t mode, OptionalTensor scales,
                bool include_last_offset) {
  TORCH_CHECK(weight.dim() == 2 && indices.dim() == 1 && offsets.dim() == 1,
              "embedding_bag needs a 2-D weight, and 1-D indices and offsets");
  TORCH_CHECK(offsets.numel() > 0 || !include_last_offset,
              "include_last_offset: number of offset should be at least 1");
  TORCH_CHECK(!is_given(scales) || (mode == kSum && scales->sizes() == indices.sizes()),
              "embedding_bag: per_sample_weights needs mode='sum' and the shape of the indices");
  expect_same_dtype(weight, {scales});
  if (offsets.numel() == 0) return;
  const Tensor starts = offsets.to(at::kCPU, at::kLong);
  TORCH_CHECK(starts[0].item<int64_t>() == 0,
              "offsets[0] has to be 0, i.e., the first sequence in the mini-batch has to start from position 0");
  TORCH_CHECK(starts[-1].item<int64_t>() <= indices.numel(), "offsets[-1] can not be greater than input's length ",
              indices.numel());
  TORCH_CHECK(starts.diff().ge(0).all().item<bool>(), "offsets must not decrease");
}

}  // namespace

std::tuple<Tensor, Tensor, Tensor, Tensor> embedding_bag(const Tensor& weight, const Tensor& indices,
                                                         const Tensor& offsets, bool, int64_t mode, bool,
                                                         OptionalTensor per_sample_weights, bool include_last_offset,
                                                         int64_t padding_idx) {
  check_bags(weight, indices, offsets, mode, per_sample_weights, include_last_offset);
  const int64_t bags = offsets.numel() - include_last_offset;
  const auto longs = indices.options().dtype(at::kLong);
  const Tensor positions = at::arange(indices.numel(), longs);
  const Tensor bag = at::searchsorted(offsets.slice(0, 0, bags).to(at::kLong), positions, false, /*right=*/true) - 1;
  // Padding goes to one more bag, which is then cut off.
  const Tensor target = bag.masked_fill(indices.eq(padding_idx) | bag.lt(0), bags);
  const Tensor sizes = at::zeros({bags + 1}, longs).index_add_(0, target, at::ones_like(target)).slice(0, 0, bags);
  Tensor rows = widened(weight.index_select(0, indices));
  if (is_given(per_sample_weights)) rows = rows * per_sample_weights->unsqueeze(1);

  const Tensor out = at::zeros({bags + 1, weight.size(1)}, rows.options());
  Tensor argmax = at::zeros({0}, longs);
  if (mode == kMax) {
    const Tensor spread = target.unsqueeze(1).expand_as(rows);
    out.scatter_reduce_(0, spread, rows, "amax", /*include_self=*/false);
    const Tensor winners = at::where(rows == out.index_select(0, target), positions.unsqueeze(1), indices.numel());
    const Tensor first = at::full_like(out, indices.numel(), longs).scatter_reduce_(0, spread, winners, "amin");
    argmax = at::constant_pad_nd(indices.to(at::kLong), {0, 1}, -1).take(first.slice(0, 0, bags));
  } else {
    out.index_add_(0, target, rows);
  }
  const Tensor result = out.slice(0, 0, bags);
  if (mode == kMean) result.div_(sizes.clamp_min(1).unsqueeze(1));
  return {result.to(weight.scalar_type(), false, /*copy=*/true), bag, sizes, argmax};
}

Tensor embedding_bag_backward(const Tensor& grad, const Tensor& indices, const Tensor&, const Tensor& offset2bag,
                              const Tensor& bag_size, const Tensor& maximum_indices, int64_t num_weights,
                              bool scale_grad_by_freq, int64_t mode, bool sparse, OptionalTensor per_sample_weights,
                              int64_t padding_idx) {
  Tensor rows = widened(grad);
  if (mode == kMax) {
    const Tensor winners = maximum_indices.masked_fill(maximum_indices < 0, num_weights);
    const Tensor sums = at::zeros({num_weights + 1, grad.size(1)}, rows.options()).scatter_add_(0, winners, rows);
    return sums.slice(0, 0, num_weights).to(grad.dtype());
  }
  rows = (mode == kMean ? rows / bag_size.clamp_min(1).unsqueeze(1) : rows).index_select(0, offset2bag);
  if (is_given(per_sample_weights)) rows = rows * per_sample_weights->unsqueeze(1);
  return at::embedding_backward(rows, indices, num_weights, padding_idx, scale_grad_by_freq, sparse).to(grad.dtype());
}

}  // namespace npu::kernels
