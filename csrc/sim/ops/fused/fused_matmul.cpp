// The vendor's matrix products that also quantize or transpose.
#include "sim/ops/fused/int8.h"

namespace npusim {
namespace {

Shape product_sizes(Call& call, In x, In weight) {
  expect_rank(call, x, 2, 6);
  expect_rank(call, weight, 2, 6);
  TORCH_CHECK(x.size(-1) == weight.size(-2), "shapes ", x.sizes(), " and ", weight.sizes(), " cannot be multiplied");
  return concat(at::infer_size_dimvector(leading(x, 2), leading(weight, 2)), {x.size(-2), weight.size(-1)});
}

// Clients pass an empty tensor for some arguments that they do not use.
void expect_unused(Call& call, std::initializer_list<at::Tensor> arguments) {
  for (In argument : arguments) {
    TORCH_CHECK(!argument.defined() || argument.numel() == 0, call.describe(argument), " is not simulated");
  }
}

Result quant_matmul_result(Call& call, In x1, In x2, const Dequantization& then, bool transposed, int64_t group_sizes) {
  expect_int8(call, x1);
  expect_int8(call, x2);
  call.accept_private_format(x2);
  TORCH_CHECK(!transposed, "a transpose by flag is not simulated");
  TORCH_CHECK(group_sizes == 0, "group_sizes is not simulated");
  const Shape sizes = product_sizes(call, x1, x2);
  TORCH_CHECK(then.scale.dim() < 2 || then.scale.size(-2) == 1, "a scale for each block is not simulated");
  expect_scale(call, then.scale);
  expect_broadcasts(call, then.scale, {1, x2.size(-1)});
  expect_broadcasts(call, then.offset, {1, x2.size(-1)});
  expect_shape(call, then.row_scale, {x1.size(-2)});
  expect_broadcasts(call, then.bias, with_size(sizes, std::ssize(sizes) - 2, 1));
  return shaped(sizes, holders_of(at::kFloat) | bit(at::kChar) | bit(at::kInt));
}

// A product whose weight alone is int8, or int4. An int32 holds eight int4, of a row or else of a column.
struct WeightOnly {
  at::Tensor x, weight, scale, offset, out_scale, out_offset, bias;
  int64_t group_size;  // the rows of the weight that share a scale, or 0 for all

  bool is_packed() const { return weight.scalar_type() == at::kInt; }
  int64_t packed_dim() const { return weight.size(-2) == x.size(-1) ? -1 : -2; }

  at::Tensor unpacked() const {
    if (!is_packed()) return weight;
    const at::Tensor shifts = at::arange(28, -1, -4, at::kInt),
                     words = weight.transpose(packed_dim(), -1).unsqueeze(-1);
    return words.bitwise_left_shift(shifts).bitwise_right_shift(28).flatten(-2).transpose(packed_dim(), -1);
  }

  Result result(Call& call) const {
    call.accept_private_format(weight);
    expect_rank(call, weight, 2, 6);
    if (!is_packed()) expect_int8(call, weight);
    const at::Tensor whole =
        !is_packed() ? weight
                     : at::empty(with_size(weight.sizes(), packed_dim(), 8 * weight.size(packed_dim())), at::kMeta);
    TORCH_CHECK(x.is_floating_point(), "x must be floating point");
    TORCH_CHECK(scale.is_floating_point(), "a packed antiquant_scale is not simulated");
    TORCH_CHECK(group_size >= 0, "antiquant_group_size is negative");
    TORCH_CHECK(out_scale.defined() || !out_offset.defined(), "quant_offset needs quant_scale");
    const Shape sizes = product_sizes(call, x, whole);
    const int64_t k = whole.size(-2), n = whole.size(-1);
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
    at::Tensor y =
        at::matmul(x.to(at::kFloat), antiquantized(unpacked(), per_row(scale), per_row(offset)).to(at::kFloat));
    if (bias.defined()) y += bias;
    store_saturating(out, out_scale.defined() ? rescaled(y, out_scale, out_offset) : y);
  }
};

Result transposed_result(Call& call, In x1, In x2, Ints perm_x1, Ints perm_x2, Ints perm_y, int64_t parts) {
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
  SIM_OP(                                                                                                              \
      name,                                                                                                            \
      (In x1, In x2, OptionalIn pertoken_scale, In scale, OptionalIn y_scale, OptionalIn x1_offset, OptionalIn offset, \
       OptionalIn y_offset, OptionalIn bias, bool transpose_x1, bool transpose_x2, int64_t group_sizes, Out out),      \
      (expect_unused(call, {y_scale, x1_offset, y_offset}),                                                            \
       quant_matmul_result(call, x1, x2, {bias, scale, pertoken_scale, offset}, transpose_x1 || transpose_x2,          \
                           group_sizes)),                                                                              \
      store_saturating(out, int8_product(x1, x2, {bias, scale, pertoken_scale, offset}, out.scalar_type())))

SIM_QUANT_MATMUL(aclnnQuantMatmulV5);
SIM_QUANT_MATMUL(aclnnQuantMatmulWeightNz);

SIM_OP(aclnnWeightQuantBatchMatmulV2,
       (In x, In weight, In scale, OptionalIn offset, OptionalIn out_scale, OptionalIn out_offset, OptionalIn bias,
        int group_size, Out out),
       (WeightOnly{x, weight, scale, offset, out_scale, out_offset, bias, group_size}.result(call)),
       WeightOnly{x, weight, scale, offset, out_scale, out_offset, bias, group_size}.run(out));
// inner_precise lets a card trade precision for speed.
SIM_OP(aclnnWeightQuantBatchMatmulV3,
       (In x, In weight, In scale, OptionalIn offset, OptionalIn out_scale, OptionalIn out_offset, OptionalIn bias,
        int group_size, int64_t inner_precise, Out out),
       (WeightOnly{x, weight, scale, offset, out_scale, out_offset, bias, group_size}.result(call)),
       WeightOnly{x, weight, scale, offset, out_scale, out_offset, bias, group_size}.run(out));

SIM_OP(aclnnTransposeBatchMatMul,
       (In x1, In x2, OptionalIn bias, OptionalIn scale, Ints perm_x1, Ints perm_x2, Ints perm_y, int8_t math_type,
        int32_t parts, Out out),
       (expect_unused(call, {bias, scale}), transposed_result(call, x1, x2, perm_x1, perm_x2, perm_y, parts)),
       const at::Tensor y = at::bmm(wide(x1).permute(perm_x1), wide(x2).permute(perm_x2)).permute(perm_y);
       store(out, parts == 1 ? y : y.reshape({y.size(0), parts, out.size(2)}).transpose(0, 1)));

}  // namespace npusim
