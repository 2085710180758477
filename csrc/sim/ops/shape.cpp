// Operators that rearrange elements.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

void cat_rule(Ins xs, int64_t dim, In y) {
  dim = at::maybe_wrap_dim(dim, y.dim());
  int64_t length = 0;
  for (In x : xs) {
    if (x.dim() == 1 && x.numel() == 0) continue;
    bool fits = x.dim() == y.dim();
    for (int64_t d = 0; fits && d < y.dim(); ++d) fits = d == dim || x.size(d) == y.size(d);
    TORCH_CHECK(fits, "a tensor of shape ", x.sizes(), " cannot be part of one of shape ", y.sizes());
    length += x.size(dim);
  }
  TORCH_CHECK(length == y.size(dim), "the inputs add up to a length of ", length, ", not ", y.size(dim));
}

// Contiguous parts of a result too small for threads are runs of bytes, and need none of ATen's setting up.
void cat(Ins xs, int64_t dim, Out y) {
  const auto is_plain = [&](In x) { return x.is_contiguous() && x.dtype() == y.dtype() && x.numel() > 0; };
  if (y.numel() > at::internal::GRAIN_SIZE || !is_plain(y) || !std::ranges::all_of(xs, is_plain)) {
    return void(at::cpu::cat_out(y, xs, dim));
  }
  const int64_t runs = c10::multiply_integers(y.sizes().slice(0, at::maybe_wrap_dim(dim, y.dim())));
  const size_t step = y.nbytes() / runs;
  auto* to = static_cast<char*>(y.mutable_data_ptr());
  for (In x : xs) {
    const auto* from = static_cast<const char*>(x.const_data_ptr());
    const size_t run = x.nbytes() / runs;
    for (int64_t i = 0; i < runs; ++i) std::memmove(to + i * step, from + i * run, run);
    to += run;
  }
}

void stack_rule(Ins xs, int64_t dim, In y) {
  TORCH_CHECK(y.size(dim) == std::ssize(xs), "the output has the wrong shape, ", y.sizes());
  c10::DimVector part(y.sizes());
  part.erase(part.begin() + at::maybe_wrap_dim(dim, y.dim()));
  for (In x : xs) expect_shape(x, part);
}

}  // namespace

// clang-format off
SIM_OP(aclnnCat, cat_rule, cat);
SIM_OP(aclnnStack, stack_rule, [](Ins xs, int64_t dim, Out y) { at::stack_out(y, xs, dim); });
SIM_OP(aclnnSplitWithSize, any_shape, [](In x, Ints sizes, int64_t dim, Outs ys) {
  const auto parts = x.split_with_sizes(sizes, dim);
  for (size_t i = 0; i < parts.size(); ++i) store(ys.at(i), parts[i]);
});
SIM_OP(aclnnChunkCat, any_shape, [](Ins xs, int64_t dim, int64_t chunks, Out y) {
  store(y, at::_chunk_cat(xs, dim, chunks));
});
SIM_OP(aclnnFlip, same_shape, [](In x, Ints dims, Out y) { store(y, at::flip(x, dims)); });
SIM_OP(aclnnRoll, same_shape, [](In x, Ints shifts, Ints dims, Out y) { store(y, at::roll(x, shifts, dims)); });
SIM_TWINS(aclnnTril, aclnnInplaceTril, same_shape, [](In x, int64_t diagonal, Out y) {
  store(y, at::tril(x, diagonal));
});
SIM_TWINS(aclnnTriu, aclnnInplaceTriu, same_shape, [](In x, int64_t diagonal, Out y) {
  store(y, at::triu(x, diagonal));
});
SIM_OP(aclnnInplaceFillDiagonal, any_shape, [](InOut x, Value v, bool wrap) { x.fill_diagonal_(v, wrap); });
SIM_OP(aclnnChannelShuffle, same_shape, [](In x, int64_t groups, Out y) { store(y, at::channel_shuffle(x, groups)); });
SIM_OP(aclnnRepeat, any_shape, [](In x, Ints repeats, Out y) { store(y, x.repeat(repeats)); });
SIM_OP(aclnnRepeatInterleave, any_shape, [](In x, In repeats, int64_t, Out y) {
  store(y, x.repeat_interleave(repeats));
});
SIM_OP(aclnnRepeatInterleaveWithDim, any_shape, [](In x, In repeats, int64_t dim, int64_t, Out y) {
  store(y, x.repeat_interleave(repeats, dim));
});
SIM_OP(aclnnRepeatInterleaveInt, any_shape, [](In x, int64_t repeats, int64_t, Out y) {
  store(y, x.repeat_interleave(repeats));
});
SIM_OP(aclnnRepeatInterleaveIntWithDim, any_shape, [](In x, int64_t repeats, int64_t dim, int64_t, Out y) {
  store(y, x.repeat_interleave(repeats, dim));
});
SIM_OP(aclnnRepeatInterleaveTensor, any_shape, [](In repeats, int64_t total, Out y) {
  store(y, at::repeat_interleave(repeats, std::optional(total)));
});
SIM_OP(aclnnRepeatInterleaveGrad, any_shape, [](In dy, In repeats, int64_t dim, Out dx) {
  dx.zero_().index_add_(dim, at::repeat_interleave(repeats.reshape({-1}).expand({dx.size(dim)})), dy);
});
SIM_OP(aclnnUnfoldGrad, any_shape, [](In dy, Ints sizes, int64_t dim, int64_t size, int64_t step, Out dx) {
  store(dx, at::unfold_backward(dy, sizes, dim, size, step));
});
SIM_OP(aclnnIm2col, any_shape, [](In x, Ints kernel, Ints dilation, Ints pad, Ints stride, Out y) {
  store(y, at::im2col(x, kernel, dilation, pad, stride));
});
SIM_OP(aclnnIm2colBackward, any_shape, [](In x, Ints size, Ints kernel, Ints dilation, Ints pad, Ints stride, Out y) {
  store(y, at::col2im(x, size, kernel, dilation, pad, stride));
});

SIM_OP(aclnnConstantPadNd, any_shape, [](In x, Ints pad, Value v, Out y) { store(y, at::constant_pad_nd(x, pad, v)); });
SIM_OP(aclnnReflectionPad1d, any_shape, [](In x, Ints pad, Out y) { store(y, at::reflection_pad1d(x, pad)); });
SIM_OP(aclnnReflectionPad1dBackward, any_shape, [](In dy, In x, Ints pad, Out dx) {
  store(dx, at::reflection_pad1d_backward(dy, x, pad));
});
SIM_OP(aclnnReflectionPad2d, any_shape, [](In x, Ints pad, Out y) { store(y, at::reflection_pad2d(x, pad)); });
SIM_OP(aclnnReflectionPad2dBackward, any_shape, [](In dy, In x, Ints pad, Out dx) {
  store(dx, at::reflection_pad2d_backward(dy, x, pad));
});
SIM_OP(aclnnReflectionPad3d, any_shape, [](In x, Ints pad, Out y) { store(y, at::reflection_pad3d(x, pad)); });
SIM_OP(aclnnReflectionPad3dBackward, any_shape, [](In dy, In x, Ints pad, Out dx) {
  store(dx, at::reflection_pad3d_backward(dy, x, pad));
});
SIM_OP(aclnnReplicationPad1d, any_shape, [](In x, Ints pad, Out y) { store(y, at::replication_pad1d(x, pad)); });
SIM_OP(aclnnReplicationPad1dBackward, any_shape, [](In dy, In x, Ints pad, Out dx) {
  store(dx, at::replication_pad1d_backward(dy, x, pad));
});
SIM_OP(aclnnReplicationPad2d, any_shape, [](In x, Ints pad, Out y) { store(y, at::replication_pad2d(x, pad)); });
SIM_OP(aclnnReplicationPad2dBackward, any_shape, [](In dy, In x, Ints pad, Out dx) {
  store(dx, at::replication_pad2d_backward(dy, x, pad));
});
SIM_OP(aclnnReplicationPad3d, any_shape, [](In x, Ints pad, Out y) { store(y, at::replication_pad3d(x, pad)); });
SIM_OP(aclnnReplicationPad3dBackward, any_shape, [](In dy, In x, Ints pad, Out dx) {
  store(dx, at::replication_pad3d_backward(dy, x, pad));
});
// clang-format on

}  // namespace npusim
