#include "sim/ops/fused/int8.h"

namespace npusim {
namespace {

constexpr int kDroppedBits = 13;
constexpr int kOffsetAt = 37;
constexpr int kOffsetBits = 9;
constexpr int64_t kMarker = int64_t{1} << 46;

}  // namespace

void expect_int8(Call& call, In tensor) {
  TORCH_CHECK(tensor.scalar_type() != at::kInt,
              note_gap(call.describe(tensor), " is int32: packed int4 is not simulated"));
  TORCH_CHECK(tensor.scalar_type() == at::kChar, call.describe(tensor), " is ", dtype_name(tensor.scalar_type()),
              " where int8 is needed");
}

Shape unpacked_sizes(Call& call, In tensor, int64_t dim) {
  if (is_int4(tensor)) return with_size(tensor.sizes(), dim, 8 * tensor.size(dim));
  expect_int8(call, tensor);
  return Shape(tensor.sizes());
}

at::Tensor unpacked(In tensor, int64_t dim) {
  if (!is_int4(tensor)) return tensor;
  const at::Tensor shifts = at::arange(28, -1, -4, at::kInt), words = tensor.transpose(dim, -1).unsqueeze(-1);
  return words.bitwise_left_shift(shifts).bitwise_right_shift_(28).flatten(-2).transpose(dim, -1);
}

Result quantized_like(In x, Dtype dtype) {
  if (dtype == at::kChar) return shaped(x.sizes(), bit(at::kChar));
  TORCH_CHECK(dtype == at::kInt, "the dtype asked for is ", dtype_name(dtype), " where int8 or int4 is needed");
  TORCH_CHECK(x.size(-1) % 8 == 0, "int4 needs a last dimension that is a multiple of 8, not ", x.size(-1));
  return shaped(with_size(x.sizes(), -1, x.size(-1) / 8), bit(at::kInt));
}

void store_quantized(In out, In values) {
  if (!is_int4(out)) return store(out, saturated(values));
  const at::Tensor nibbles = saturated(values).clamp_(-8, 7).bitwise_and_(15).to(at::kInt);
  const at::Tensor shifts = at::arange(0, 32, 4, at::kInt);
  store(out, nibbles.unflatten(-1, {out.size(-1), 8}).bitwise_left_shift(shifts).sum(-1));
}

at::Tensor split_product(In x, In weight, In scales, In assist) {
  if (x.size(-1) == 0) return assist;
  const int64_t run = x.size(-1) / scales.size(0);
  const at::Tensor lowered = x.to(at::kDouble) - 8;
  at::Tensor y = assist;
  for (int64_t i = 0; i < scales.size(0); ++i) {
    y = y + int8_product(lowered.narrow(-1, i * run, run), weight.narrow(0, i * run, run), {.scale = scales[i]},
                         at::kFloat);
  }
  return y;
}

void expect_scale(Call& call, In scale) {
  TORCH_CHECK(!scale.defined() || scale.is_floating_point() || scale.element_size() == sizeof(int64_t),
              call.describe(scale), " must be floating point, or packed in int64");
}

at::Tensor saturated(In values, Dtype dtype) {
  const at::Tensor whole = values.round().nan_to_num_();
  if (dtype == at::kInt) return whole.to(at::kDouble).clamp_(INT32_MIN, INT32_MAX).to(dtype);
  return (dtype == at::kByte ? whole.clamp_(0, UINT8_MAX) : whole.clamp_(INT8_MIN, INT8_MAX)).to(dtype);
}

std::tuple<at::Tensor, at::Tensor> int8_per_row(In x) {
  const at::Tensor values = x.to(at::kFloat), scale = values.abs().amax(-1) / INT8_MAX;
  return {saturated(values / scale.unsqueeze(-1)), scale};
}

at::Tensor packed(In scale, In offset, bool rounds) {
  at::Tensor bits = scale.view(at::kInt).to(at::kLong);
  if (rounds) bits += bits.bitwise_right_shift(kDroppedBits).bitwise_and(1) + ((1 << (kDroppedBits - 1)) - 1);
  bits = bits.bitwise_and(int64_t{UINT32_MAX >> kDroppedBits << kDroppedBits}).bitwise_or(kMarker);
  if (!offset.defined()) return bits;
  constexpr int kHalfRange = 1 << (kOffsetBits - 1);
  const at::Tensor whole = offset.round().clamp_(-kHalfRange, kHalfRange - 1).to(at::kLong);
  return bits.bitwise_or(whole.bitwise_and(2 * kHalfRange - 1).bitwise_left_shift(kOffsetAt));
}

at::Tensor rescaled(In value, In scale, In offset) {
  if (scale.is_floating_point()) return offset.defined() ? value * scale + offset : value * scale;
  const at::Tensor bits = scale.view(at::kLong);
  const at::Tensor shift =
      offset.defined() ? offset.round()
                       : bits.bitwise_left_shift(64 - kOffsetAt - kOffsetBits).bitwise_right_shift(64 - kOffsetBits);
  return value * bits.to(at::kInt).view(at::kFloat) + shift;
}

at::Tensor int8_product(In x, In weight, const Dequantization& then, Dtype dtype) {
  // float64 holds every sum exactly, and has a fast matmul.
  at::Tensor y = at::matmul(x.to(at::kDouble), weight.to(at::kDouble));
  const bool bias_is_late = then.bias.defined() && then.bias.is_floating_point();
  if (then.bias.defined() && !bias_is_late) y += then.bias;
  if (dtype != at::kInt) {
    y = rescaled(y.to(at::kFloat), then.scale, then.offset);
    if (then.row_scale.defined()) y *= then.row_scale.unsqueeze(-1);
  }
  return bias_is_late ? y + then.bias : y;
}

at::Tensor antiquantized(In x, In scale, In offset) {
  const at::Tensor values = x.to(at::kFloat);
  return (offset.defined() ? values + offset : values) * scale;
}

void store_saturating(In out, In result) {
  store(out, out.scalar_type() == at::kChar ? saturated(result) : result);
}

}  // namespace npusim
