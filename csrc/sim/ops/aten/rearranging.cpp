// Operators that rearrange elements.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

// As in ATen, a tensor of shape [0] goes with any other.
Result cat_result(Ins tensors, int64_t dim) {
  TORCH_CHECK(!tensors.empty(), "there are no tensors to join");
  std::optional<Result> result;
  for (In part : tensors) {
    const Ints sizes = part.defined() ? part.sizes() : Ints();
    TORCH_CHECK(!sizes.empty(), "each tensor needs a dimension along which to be joined");
    if (sizes.size() == 1 && sizes[0] == 0) continue;
    if (!result) {
      dim = at::maybe_wrap_dim(dim, std::ssize(sizes));
      result.emplace(part).sizes[dim] = 0;
    }
    bool fits = sizes.size() == result->sizes.size();
    for (int64_t d = 0; fits && d < std::ssize(sizes); ++d) fits = d == dim || sizes[d] == result->sizes[d];
    TORCH_CHECK(fits, "a tensor of shape ", sizes, " cannot be joined to one of shape ", Ints(result->sizes));
    result->sizes[dim] += sizes[dim];
  }
  return result ? *result : shaped({0});
}

Result stack_result(Call& call, Ins tensors, int64_t dim) {
  TORCH_CHECK(!tensors.empty(), "there are no tensors to stack");
  Result result = alike(call);
  result.sizes.insert(result.sizes.begin() + at::maybe_wrap_dim(dim, tensors[0].dim() + 1), std::ssize(tensors));
  return result;
}

Results split_results(In self, Ints sizes, int64_t dim) {
  Results results;
  for (In part : self.split_with_sizes(sizes, dim)) results.emplace_back(part);
  return results;
}

Result chunk_cat_result(Ins tensors, int64_t dim, int64_t chunks) {
  TORCH_CHECK(!tensors.empty() && chunks > 0, "it needs a tensor and a chunk");
  dim = at::maybe_wrap_dim(dim, tensors[0].dim());
  int64_t width = 0;
  for (In part : tensors)
    width += (part.size(dim) + chunks - 1) / chunks * c10::multiply_integers(part.sizes().slice(dim + 1));
  return shaped(concat(tensors[0].sizes().slice(0, dim), {chunks, width}), tensors[0]);
}

Result along_each(In self, Ints dims) {
  for (const int64_t dim : dims) along(self, dim);
  return self;
}

Result shuffle_result(In self, int64_t groups) {
  TORCH_CHECK(self.dim() > 2 && groups > 0 && self.size(1) % groups == 0, "the channels of a tensor of shape ",
              self.sizes(), " do not make ", groups, " groups");
  return self;
}

Result repeat_result(In self, Ints repeats) {
  TORCH_CHECK(std::ssize(repeats) >= self.dim(), "the repeats ", repeats, " are too few for a tensor of shape ",
              self.sizes());
  Shape sizes(repeats);
  for (int64_t d = 1; d <= self.dim(); ++d) sizes.end()[-d] *= self.size(-d);
  return shaped(sizes, self);
}

// `total` is the sum of the counts, which the client has read.
Result interleaved(Call& call, In self, std::optional<int64_t> dim, In counts, int64_t total) {
  if (counts.defined() && counts.numel() != 1) expect_shape(call, counts, {dim ? self.size(*dim) : self.numel()});
  return shaped(dim ? with_size(self.sizes(), *dim, total) : Shape{total}, self);
}

// Given the total, ATen writes before it has looked at every count.
In nonnegative(In counts) {
  TORCH_CHECK(counts.ge(0).all().item<bool>(), "repeats can not be negative");
  return counts;
}

Result interleave_gradient(In grad, In counts, int64_t dim, In grad_input) {
  const bool is_one_for_all = counts.numel() == 1 && grad_input.dim() == grad.dim();
  return shaped(with_size(grad.sizes(), dim, is_one_for_all ? grad_input.size(dim) : counts.numel()), grad);
}

Result unfold_gradient(Call& call, In grad, Ints sizes, int64_t dim, int64_t size, int64_t step) {
  expect_shape(call, grad, at::empty({}).expand(sizes).unfold(dim, size, step).sizes());
  return shaped(sizes, grad);
}

// How many places a window has on a plane.
int64_t window_count(Ints plane, Ints kernel, Ints dilation, Ints padding, Ints stride) {
  for (const Ints values : {plane, kernel, dilation, padding, stride}) {
    TORCH_CHECK(values.size() == 2, "an argument is ", values, " where 2 values are needed");
  }
  int64_t count = 1;
  for (int d = 0; d < 2; ++d) {
    const int64_t room = plane[d] + 2 * padding[d] - dilation[d] * (kernel[d] - 1) - 1;
    TORCH_CHECK(kernel[d] > 0 && stride[d] > 0 && room >= 0, "a window of ", kernel, " with stride ", stride,
                " does not fit a padded plane of ", plane);
    count *= room / stride[d] + 1;
  }
  return count;
}

Result columns_result(Call& call, In self, Ints kernel, Ints dilation, Ints padding, Ints stride) {
  expect_rank(call, self, 3, 4);
  const int64_t count = window_count(self.sizes().slice(self.dim() - 2), kernel, dilation, padding, stride);
  return shaped(concat(leading(self, 3), {self.size(-3) * kernel[0] * kernel[1], count}), self);
}

Result image_result(Call& call, In self, Ints size, Ints kernel, Ints dilation, Ints padding, Ints stride) {
  expect_rank(call, self, 2, 3);
  const int64_t count = window_count(size, kernel, dilation, padding, stride), area = kernel[0] * kernel[1];
  expect_shape(call, self, concat(leading(self, 2), {self.size(-2) / area * area, count}));
  return shaped(concat(leading(self, 2), {self.size(-2) / area, size[0], size[1]}), self);
}

Result with_diagonal(In self) {
  leading(self, 2);  // refuses fewer dimensions
  return self;
}

Result repeated_positions(Call& call, In repeats, int64_t total) {
  expect_rank(call, repeats, 1, 1);
  return shaped({total});
}

}  // namespace

SIM_OP(aclnnCat, (Copied<Ins> tensors, int64_t dim, Out out), cat_result(tensors, dim),
       at::cpu::cat_out(out, at::TensorList(tensors), dim));
SIM_OP(aclnnStack, (Copied<Ins> tensors, int64_t dim, Out out), stack_result(call, tensors, dim),
       at::stack_out(out, tensors, dim));
SIM_OP(aclnnSplitWithSize, (Copied<In> self, Ints sizes, int64_t dim, Outs outs), split_results(self, sizes, dim),
       const auto parts = self.split_with_sizes(sizes, dim);
       for (size_t i = 0; i < parts.size(); ++i) store(outs[i], parts[i]));
SIM_OP(aclnnChunkCat, (Copied<Ins> tensors, int64_t dim, int64_t chunks, Out out),
       chunk_cat_result(tensors, dim, chunks), store(out, at::_chunk_cat(tensors, dim, chunks)));
SIM_OP(aclnnFlip, (Copied<In> self, Ints dims, Out out), along_each(self, dims), store(out, at::flip(self, dims)));
SIM_OP(aclnnRoll, (Copied<In> self, Ints shifts, Ints dims, Out out), along_each(self, dims),
       store(out, at::roll(self, shifts, dims)));
SIM_TWINS(aclnnTril, aclnnInplaceTril, (Copied<In> self, int64_t diagonal, Out out), at::meta::tril(self, diagonal),
          store(out, at::tril(self, diagonal)));
SIM_TWINS(aclnnTriu, aclnnInplaceTriu, (Copied<In> self, int64_t diagonal, Out out), at::meta::triu(self, diagonal),
          store(out, at::triu(self, diagonal)));
SIM_OP(aclnnInplaceFillDiagonal, (Copied<InOut> self, Copied<Value> value, bool wrap), with_diagonal(self),
       self.fill_diagonal_(value, wrap));
SIM_OP(aclnnChannelShuffle, (Copied<In> self, int64_t groups, Out out), shuffle_result(self, groups),
       store(out, at::channel_shuffle(self, groups)));

SIM_OP(aclnnRepeat, (Copied<In> self, Ints repeats, Out out), repeat_result(self, repeats),
       store(out, self.repeat(repeats)));
SIM_OP(aclnnRepeatInterleave, (Copied<In> self, Index repeats, int64_t total, Out out),
       interleaved(call, self, {}, repeats, total), store(out, self.repeat_interleave(nonnegative(repeats))));
SIM_OP(aclnnRepeatInterleaveWithDim, (Copied<In> self, Index repeats, int64_t dim, int64_t total, Out out),
       interleaved(call, self, dim, repeats, total), store(out, self.repeat_interleave(nonnegative(repeats), dim)));
SIM_OP(aclnnRepeatInterleaveInt, (Copied<In> self, int64_t repeats, int64_t total, Out out),
       interleaved(call, self, {}, {}, self.numel() * repeats), store(out, self.repeat_interleave(repeats)));
SIM_OP(aclnnRepeatInterleaveIntWithDim, (Copied<In> self, int64_t repeats, int64_t dim, int64_t total, Out out),
       interleaved(call, self, dim, {}, self.size(dim) * repeats), store(out, self.repeat_interleave(repeats, dim)));
SIM_OP(aclnnRepeatInterleaveTensor, (Index repeats, int64_t total, IndexOut out),
       repeated_positions(call, repeats, total),
       store(out, at::repeat_interleave(nonnegative(repeats), std::optional(total))));
SIM_OP(
    aclnnRepeatInterleaveGrad, (In grad, Index repeats, int64_t dim, Out grad_input),
    interleave_gradient(grad, repeats, dim, grad_input),
    const at::Tensor sources = at::repeat_interleave(nonnegative(repeats).reshape({-1}).expand({grad_input.size(dim)}));
    rounding_once(grad_input, [&](Out sums) { sums.zero_().index_add_(dim, sources, wide(grad)); }));

SIM_OP(aclnnUnfoldGrad, (In grad, Ints sizes, int64_t dim, int64_t size, int64_t step, Out grad_input),
       unfold_gradient(call, grad, sizes, dim, size, step),
       store(grad_input, at::unfold_backward(wide(grad), sizes, dim, size, step)));
SIM_OP(aclnnIm2col, (Copied<In> self, Ints kernel, Ints dilation, Ints padding, Ints stride, Out out),
       columns_result(call, self, kernel, dilation, padding, stride),
       store(out, at::im2col(self, kernel, dilation, padding, stride)));
SIM_OP(aclnnIm2colBackward, (In self, Ints size, Ints kernel, Ints dilation, Ints padding, Ints stride, Out out),
       image_result(call, self, size, kernel, dilation, padding, stride),
       store(out, at::col2im(wide(self), size, kernel, dilation, padding, stride)));

}  // namespace npusim
