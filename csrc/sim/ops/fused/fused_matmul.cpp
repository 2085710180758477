// The vendor's matrix products that also quantize or transpose.
#include "sim/ops/fused/int8.h"

namespace npusim {
namespace {

Shape product_sizes(Ints x, Ints weight) {
  TORCH_CHECK(x.back() == weight.end()[-2], "shapes ", x, " and ", weight, " cannot be multiplied");
  return concat(at::infer_size_dimvector(x.slice(0, x.size() - 2), weight.slice(0, weight.size() - 2)),
                {x.end()[-2], weight.back()});
}

// Both operands are int8, or both are int4; or x is int8 and the weight int4, which is a split product.
struct Quantized {
  at::Tensor x, weight;
  Dequantization then;
  at::Tensor assist;

  bool is_split() const { return is_int4(weight) && !is_int4(x); }
  int64_t depth() const { return is_int4(x) ? 8 * x.size(-1) : x.size(-1); }

  // The lowest 16 bits of `group_sizes` are the rows of the weight that share a scale.
  Result result(Call& call, bool transposed, int64_t group_sizes, Ins unsimulated) const {
    expect_absent(call, unsimulated);
    call.accept_private_format(weight);
    for (In operand : {x, weight}) expect_rank(call, operand, 2, is_split() ? 2 : 6);
    TORCH_CHECK(!transposed, note_gap("a transpose by flag is not simulated"));
    TORCH_CHECK(is_int4(weight) || !is_int4(x), "an int4 x1 needs an int4 x2");
    const Shape sizes =
        product_sizes(unpacked_sizes(call, x), unpacked_sizes(call, weight, packed_dim(weight, depth())));
    const int64_t m = sizes.end()[-2], n = sizes.back();
    expect_scale(call, then.scale);
    if (is_split()) {
      const int64_t run = group_sizes & UINT16_MAX ? group_sizes & UINT16_MAX : depth();
      expect_absent({{"a group of several rows of x1 or columns of x2",
                      (group_sizes >> 32) > 1 || (group_sizes >> 16 & UINT16_MAX) > 1}});
      TORCH_CHECK(run > 0 && depth() % run == 0, "the group size must divide ", depth());
      TORCH_CHECK(assist.defined() && then.row_scale.defined(), "int8 by int4 needs an offset and a pertoken_scale");
      expect_absent(call, {then.bias, then.offset});
      expect_shape(call, then.scale, {depth() / run, n});
      expect_shape(call, assist, {n});
      expect_numel(call, then.row_scale, m);
      return fractional(sizes);
    }
    expect_absent(call, {assist});
    TORCH_CHECK(group_sizes == 0, note_gap("group_sizes is simulated only for int8 by int4"));
    TORCH_CHECK(then.scale.dim() < 2 || then.scale.size(-2) == 1, note_gap("a scale for each block is not simulated"));
    expect_broadcasts(call, then.scale, {1, n});
    expect_broadcasts(call, then.offset, {1, n});
    expect_shape(call, then.row_scale, {m});
    expect_broadcasts(call, then.bias, with_size(sizes, std::ssize(sizes) - 2, 1));
    return shaped(sizes, holders_of(at::kFloat) | bit(at::kChar) | bit(at::kInt));
  }

  void run(In out) const {
    const at::Tensor matrix = unpacked(weight, packed_dim(weight, depth()));
    store_saturating(out, is_split() ? split_product(x, matrix, then.scale, assist) * then.row_scale.reshape({-1, 1})
                                     : int8_product(unpacked(x), matrix, then, out.scalar_type()));
  }
};

// A product whose weight alone is int8, or int4.
struct WeightOnly {
  at::Tensor x, weight, scale, offset, out_scale, out_offset, bias;
  int64_t group_size;  // the rows of the weight that share a scale, or 0 for all

  Result result(Call& call) const {
    call.accept_private_format(weight);
    for (In operand : {x, weight}) expect_rank(call, operand, 2, 6);
    TORCH_CHECK(x.is_floating_point(), "x must be floating point");
    TORCH_CHECK(scale.is_floating_point(), note_gap("a packed antiquant_scale is not simulated"));
    TORCH_CHECK(group_size >= 0, "antiquant_group_size is negative");
    TORCH_CHECK(out_scale.defined() || !out_offset.defined(), "quant_offset needs quant_scale");
    const Shape sizes = product_sizes(x.sizes(), unpacked_sizes(call, weight, packed_dim(weight, x.size(-1))));
    const int64_t k = x.size(-1), n = sizes.back();
    if (group_size > 0) {
      expect_shape(call, scale, {(k + group_size - 1) / group_size, n});
    } else {
      expect_broadcasts(call, scale, {1, n});
    }
    expect_shape(call, offset, scale.sizes());
    expect_scale(call, out_scale);
    for (In row : {out_scale, out_offset, bias}) expect_broadcasts(call, row, {1, n});
    return out_scale.defined() ? shaped(sizes, bit(at::kChar)) : fractional(sizes);
  }

  void run(In out) const {
    const auto per_row = [&](In parameter) {
      if (group_size == 0 || !parameter.defined()) return parameter;
      return parameter.index_select(0, at::arange(x.size(-1), at::kLong).floor_divide(group_size));
    };
    const at::Tensor matrix = unpacked(weight, packed_dim(weight, x.size(-1)));
    at::Tensor y = at::matmul(x.to(at::kFloat), antiquantized(matrix, per_row(scale), per_row(offset)).to(at::kFloat));
    if (bias.defined()) y += bias;
    store_saturating(out, out_scale.defined() ? rescaled(y, out_scale, out_offset) : y);
  }
};

Result transposed_result(Call& call, In x1, In x2, Ints perm_x1, Ints perm_x2, Ints perm_y, int64_t parts,
                         Ins unsimulated) {
  expect_absent(call, unsimulated);
  expect_rank(call, x1, 3, 3);
  expect_rank(call, x2, 3, 3);
  TORCH_CHECK(same(perm_x1, {0, 1, 2}) || same(perm_x1, {1, 0, 2}), "perm_x1 should be [0, 1, 2] or [1, 0, 2]");
  TORCH_CHECK(same(perm_x2, {0, 1, 2}) || same(perm_x2, {0, 2, 1}), "perm_x2 should be [0, 1, 2] or [0, 2, 1]");
  TORCH_CHECK(same(perm_y, {1, 0, 2}), "perm_y should be [1, 0, 2]");
  TORCH_CHECK(x1.is_floating_point() && x1.dtype() == x2.dtype(), "the operands must have one floating point dtype");
  const int64_t batch = x1.size(perm_x1[0]), m = x1.size(perm_x1[1]), n = x2.size(perm_x2[2]);
  TORCH_CHECK(x2.size(0) == batch && x2.size(perm_x2[1]) == x1.size(2), "shapes ", x1.sizes(), " and ", x2.sizes(),
              " cannot be multiplied in this order of dimensions");
  TORCH_CHECK(parts > 0 && batch * n % parts == 0, "batch_split_factor must divide ", batch * n);
  return fractional(parts == 1 ? Shape{m, batch, n} : Shape{parts, m, batch * n / parts});
}

}  // namespace

#define SIM_QUANT_MATMUL(name)                                                                                         \
  SIM_FUSED_OP(                                                                                                        \
      name,                                                                                                            \
      (In x1, In x2, OptionalIn pertoken_scale, In scale, OptionalIn y_scale, OptionalIn x1_offset, OptionalIn offset, \
       OptionalIn y_offset, OptionalIn bias, bool transpose_x1, bool transpose_x2, int64_t group_sizes, Out out),      \
      (Quantized{x1, x2, {bias, scale, pertoken_scale, offset}, y_offset}.result(call, transpose_x1 || transpose_x2,   \
                                                                                 group_sizes, {y_scale, x1_offset})),  \
      Quantized{x1, x2, {bias, scale, pertoken_scale, offset}, y_offset}.run(out))

SIM_QUANT_MATMUL(aclnnQuantMatmulV5);
SIM_QUANT_MATMUL(aclnnQuantMatmulWeightNz);

SIM_FUSED_OP(aclnnWeightQuantBatchMatmulV2,
             (In x, In weight, In scale, OptionalIn offset, OptionalIn out_scale, OptionalIn out_offset,
              OptionalIn bias, int group_size, Out out),
             (WeightOnly{x, weight, scale, offset, out_scale, out_offset, bias, group_size}.result(call)),
             WeightOnly{x, weight, scale, offset, out_scale, out_offset, bias, group_size}.run(out));
// The page: `inner_precise` only trades a card's accuracy for speed.
SIM_FUSED_OP(aclnnWeightQuantBatchMatmulV3,
             (In x, In weight, In scale, OptionalIn offset, OptionalIn out_scale, OptionalIn out_offset,
              OptionalIn bias, int group_size, Ignored<int64_t> inner_precise, Out out),
             (WeightOnly{x, weight, scale, offset, out_scale, out_offset, bias, group_size}.result(call)),
             WeightOnly{x, weight, scale, offset, out_scale, out_offset, bias, group_size}.run(out));

// `math_type` only lets a card round float32 operands for speed. torch_npu sets it from matmul.allow_hf32.
SIM_FUSED_OP(aclnnTransposeBatchMatMul,
             (In x1, In x2, OptionalIn bias, OptionalIn scale, Ints perm_x1, Ints perm_x2, Ints perm_y,
              Ignored<int8_t> math_type, int32_t parts, Out out),
             transposed_result(call, x1, x2, perm_x1, perm_x2, perm_y, parts, {bias, scale}),
             const at::Tensor y = at::bmm(wide(x1).permute(perm_x1), wide(x2).permute(perm_x2)).permute(perm_y);
             store(out, parts == 1 ? y : y.reshape({y.size(0), parts, out.size(2)}).transpose(0, 1)));

}  // namespace npusim
