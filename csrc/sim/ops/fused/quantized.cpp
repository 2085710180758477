// The vendor's operators that convert to and from int8 and int4, alone or after a norm.
#include "sim/ops/fused/int8.h"

namespace npusim {
namespace {

Result int8_like(Call& call, In x, In out) {
  expect_int8(call, out);
  return shaped(x.sizes(), bit(at::kChar));
}

// A vector's elements lie along the axis. Anything else broadcasts as it is.
Shape sizes_on_axis(In parameter, In x, int64_t axis) {
  if (parameter.numel() == 1) return {};
  if (parameter.dim() != 1) return Shape(parameter.sizes());
  return with_size(Shape(x.dim(), 1), at::maybe_wrap_dim(axis, x.dim()), parameter.numel());
}

Result affine_result(Call& call, In x, In scale, In offset, int64_t axis, Dtype dtype) {
  TORCH_CHECK(dtype == at::kChar || dtype == at::kByte || dtype == at::kInt, "the dtype must be int8, uint8 or int32");
  for (In parameter : {scale, offset}) {
    TORCH_CHECK(!parameter.defined() || at::is_expandable_to(sizes_on_axis(parameter, x, axis), x.sizes()),
                call.describe(parameter), " has shape ", parameter.sizes(), ", which does not fit axis ", axis, " of ",
                x.sizes());
  }
  return shaped(x.sizes(), bit(dtype));
}

at::Tensor affine(In x, In scale, In offset, int64_t axis, bool divides) {
  const auto placed = [&](In parameter) { return parameter.reshape(sizes_on_axis(parameter, x, axis)).to(at::kFloat); };
  const at::Tensor scaled = divides ? wide(x) / placed(scale) : wide(x) * placed(scale);
  return offset.defined() ? scaled + placed(offset) : scaled;
}

Result ascend_quant_result(Call& call, In x, In scale, In offset, bool sqrt_mode, Text rounding, int64_t axis,
                           Dtype dtype) {
  TORCH_CHECK(!sqrt_mode, note_gap("sqrt_mode is not simulated"));
  TORCH_CHECK(rounding == "round", note_gap("the rounding mode '", rounding, "' is not simulated"));
  affine_result(call, x, scale, offset, axis, at::kChar);
  return quantized_like(x, dtype);
}

Result antiquant_result(Call& call, In x, In scale, In offset, Dtype dtype, bool sqrt_mode) {
  TORCH_CHECK(!sqrt_mode, note_gap("sqrt_mode is not simulated"));
  TORCH_CHECK(at::isFloatingType(dtype), "the dtype asked for must be floating point");
  const Shape sizes = unpacked_sizes(call, x);
  expect_rank(call, scale, 1, 1);
  expect_broadcasts(call, scale, sizes);
  expect_shape(call, offset, scale.sizes());
  return shaped(sizes, bit(dtype));
}

Result packed_result(Call& call, In scale, In offset, int64_t round_mode) {
  TORCH_CHECK(round_mode == 0 || round_mode == 1, "round_mode must be 0 or 1");
  TORCH_CHECK(scale.scalar_type() == at::kFloat, "the scale must be float32");
  expect_rank(call, scale, 1, 2);
  return shaped(offset.defined() ? at::infer_size_dimvector(scale.sizes(), offset.sizes()) : Shape(scale.sizes()),
                bit(at::kLong));
}

// The dimensions that share a scale. None means all.
Shape sharing_a_scale(Text mode) {
  if (mode == "pertoken") return {-1};
  if (mode == "perchannel") return {-2};
  TORCH_CHECK(mode == "pertensor", "quant_mode must be pertoken, perchannel or pertensor, not '", mode, "'");
  return {};
}

Results dynamic_results(Call& call, In x, In smooth, In group_ends, bool symmetric, Text mode, Dtype dtype) {
  TORCH_CHECK(x.dim() >= 2 && x.is_floating_point(), "the input must be floating point, with 2 or more dimensions");
  TORCH_CHECK(mode == "pertoken" || !smooth.defined(),
              note_gap("smooth_scales with quant_mode ", mode, " is not simulated"));
  TORCH_CHECK(smooth.defined() || !group_ends.defined(), "group_index needs smooth_scales");
  expect_rank(call, group_ends, 1, 1);
  expect_shape(call, smooth, group_ends.defined() ? Shape{group_ends.numel(), x.size(-1)} : Shape{x.size(-1)});
  const Shape dims = sharing_a_scale(mode);
  const Result scale = shaped(dims.empty() ? Shape{1} : reduced_nonempty(x, dims, false), bit(at::kFloat));
  return several(quantized_like(x, dtype), scale, if_wanted(!symmetric, scale));
}

at::Tensor smoothed(In x, In smooth, In group_ends) {
  if (!smooth.defined()) return wide(x);
  if (!group_ends.defined()) return wide(x) * smooth;
  const at::Tensor ends = group_ends.to(at::kLong), sizes = ends.diff(1, 0, at::zeros({1}, at::kLong));
  const int64_t rows = x.numel() / x.size(-1);
  TORCH_CHECK(sizes.ge(0).all().item<bool>() && sizes.sum().item<int64_t>() == rows,
              "group_index must rise to the number of rows, ", rows);
  return wide(x) * smooth.repeat_interleave(sizes, 0).view(x.sizes());
}

void dynamic(In x, bool symmetric, Text mode, In out, In scale, In offset) {
  const Shape dims = sharing_a_scale(mode);
  const at::Tensor high = x.amax(dims, true), low = x.amin(dims, true);
  const int top = is_int4(out) ? 7 : INT8_MAX;
  const at::Tensor step = symmetric ? at::maximum(high.abs(), low.abs()) / top : (high - low) / (2 * top + 1);
  store(scale, step.view(scale.sizes()));
  if (symmetric) return store_quantized(out, x / step);
  const at::Tensor zero = top - high / step;
  store_quantized(out, x / step + zero);
  if (offset.defined()) store(offset, zero.view(scale.sizes()));
}

void expect_add_norm(Call& call, In x1, In x2, In gamma, In beta, std::initializer_list<at::Tensor> parameters) {
  TORCH_CHECK(x1.is_floating_point() && gamma.dim() > 0 && x1.dim() >= gamma.dim(),
              "x1 must be floating point, and gamma must have from 1 to as many dimensions");
  expect_shape(call, x2, x1.sizes());
  expect_shape(call, gamma, x1.sizes().slice(x1.dim() - gamma.dim()));
  expect_shape(call, beta, gamma.sizes());
  for (In parameter : parameters) expect_broadcasts(call, parameter, x1.sizes());
}

// Stores the sum, and gives its norm in float32.
at::Tensor add_norm(In x1, In x2, In gamma, In beta, double eps, In sum) {
  const at::Tensor x = wide(x1) + x2;
  store(sum, x);
  const at::Tensor y = at::rms_norm(x, gamma.sizes(), wide(gamma), eps);
  return beta.defined() ? y + beta : y;
}

struct Affine {
  at::Tensor scale, zero, out;
};

Results static_norm_results(Call& call, In x1, In x2, In gamma, In beta, const Affine& first, const Affine& second,
                            int64_t axis) {
  TORCH_CHECK(axis == -1, "the axis must be -1");
  TORCH_CHECK(second.scale.defined() || !second.zero.defined(), "zero_points2 needs scales2");
  expect_add_norm(call, x1, x2, gamma, beta, {first.scale, first.zero, second.scale, second.zero});
  return several(int8_like(call, x1, first.out), if_wanted(second.scale.defined(), shaped(x1.sizes(), bit(at::kChar))),
                 x1);
}

Results and_unquantized(Results results, In normalized) {
  TORCH_CHECK(!normalized.defined(), note_gap("the unquantized norm as an output is not simulated"));
  results.push_back(unwritten());
  return results;
}

void store_affine(In y, std::initializer_list<Affine> outputs, bool divides) {
  for (const auto& [scale, zero, out] : outputs) {
    if (scale.defined()) store_quantized(out, affine(y, scale, zero, -1, divides));
  }
}

std::array<bool, 2> wanted_outputs(In smooth1, In smooth2, Mask mask) {
  if (mask.empty()) return {true, smooth1.defined() && smooth2.defined()};
  TORCH_CHECK(mask.size() == 2, "output_mask must have 2 items");
  return {mask[0], mask[1]};
}

Results dynamic_norm_results(Call& call, In x1, In x2, In gamma, In smooth1, In smooth2, In beta, Mask mask, In out1,
                             In out2) {
  expect_add_norm(call, x1, x2, gamma, beta, {smooth1, smooth2});
  const auto [first, second] = wanted_outputs(smooth1, smooth2, mask);
  TORCH_CHECK(first || second, "output_mask must ask for an output");
  TORCH_CHECK((first || !smooth1.defined()) && (second || !smooth2.defined()),
              "a smooth_scale is given for an output that is not computed");
  const Result y = int8_like(call, x1, first ? out1 : out2);
  const Result scale = shaped(reduced_nonempty(x1, {-1}, false), bit(at::kFloat));
  return several(if_wanted(first, y), if_wanted(second, y), x1, if_wanted(first, scale), if_wanted(second, scale));
}

}  // namespace

SIM_FUSED_OP(aclnnQuantize, (In self, In scale, OptionalIn zero, Dtype dtype, int64_t axis, Out out),
             affine_result(call, self, scale, zero, axis, dtype),
             store(out, saturated(affine(self, scale, zero, axis, /*divides=*/true), dtype)));
SIM_FUSED_OP(aclnnAscendQuantV3,
             (In self, In scale, OptionalIn zero, bool sqrt_mode, Text rounding, Dtype dtype, int64_t axis, Out out),
             ascend_quant_result(call, self, scale, zero, sqrt_mode, rounding, axis, dtype),
             store_quantized(out, affine(self, scale, zero, axis, /*divides=*/false)));
SIM_FUSED_OP(aclnnAscendAntiQuant, (In self, In scale, OptionalIn offset, Dtype dtype, bool sqrt_mode, Out out),
             antiquant_result(call, self, scale, offset, dtype, sqrt_mode),
             store(out, antiquantized(unpacked(self), scale, offset)));

SIM_FUSED_OP(aclnnTransQuantParamV2, (In scale, OptionalIn offset, Out out), packed_result(call, scale, offset, 0),
             store(out, packed(scale, offset, /*rounds=*/false)));
SIM_FUSED_OP(aclnnTransQuantParamV3, (In scale, OptionalIn offset, int64_t round_mode, Out out),
             packed_result(call, scale, offset, round_mode), store(out, packed(scale, offset, round_mode == 1)));

SIM_FUSED_OP(aclnnDynamicQuantV2,
             (In self, OptionalIn smooth, OptionalIn group_ends, Dtype dtype, Out out, Out scale, OptionalOut offset),
             dynamic_results(call, self, smooth, group_ends, !offset.defined(), "pertoken", dtype),
             dynamic(smoothed(self, smooth, group_ends), !offset.defined(), "pertoken", out, scale, offset));
SIM_FUSED_OP(aclnnDynamicQuantV3,
             (In self, OptionalIn smooth, OptionalIn group_ends, Dtype dtype, bool symmetric, Text mode, Out out,
              Out scale, OptionalOut offset),
             dynamic_results(call, self, smooth, group_ends, symmetric, mode, dtype),
             dynamic(smoothed(self, smooth, group_ends), symmetric, mode, out, scale, offset));

SIM_FUSED_OP(aclnnAddRmsNormQuant,
             (In x1, In x2, In gamma, In scale1, OptionalIn scale2, OptionalIn zero1, OptionalIn zero2, int64_t axis,
              double eps, bool divides, Out out1, Out out2, Out sum),
             static_norm_results(call, x1, x2, gamma, {}, {scale1, zero1, out1}, {scale2, zero2, out2}, axis),
             store_affine(add_norm(x1, x2, gamma, {}, eps, sum), {{scale1, zero1, out1}, {scale2, zero2, out2}},
                          divides));
SIM_FUSED_OP(
    aclnnAddRmsNormQuantV2,
    (In x1, In x2, In gamma, In scale1, OptionalIn scale2, OptionalIn zero1, OptionalIn zero2, OptionalIn beta,
     int64_t axis, double eps, bool divides, Out out1, Out out2, Out sum, OptionalOut normalized),
    and_unquantized(static_norm_results(call, x1, x2, gamma, beta, {scale1, zero1, out1}, {scale2, zero2, out2}, axis),
                    normalized),
    store_affine(add_norm(x1, x2, gamma, beta, eps, sum), {{scale1, zero1, out1}, {scale2, zero2, out2}}, divides));
SIM_FUSED_OP(aclnnAddRmsNormDynamicQuantV2,
             (In x1, In x2, In gamma, OptionalIn smooth1, OptionalIn smooth2, OptionalIn beta, double eps, Mask mask,
              Out out1, Out out2, Out sum, Out scale1, Out scale2),
             dynamic_norm_results(call, x1, x2, gamma, smooth1, smooth2, beta, mask, out1, out2),
             const at::Tensor y = add_norm(x1, x2, gamma, beta, eps, sum);
             const auto wanted = wanted_outputs(smooth1, smooth2, mask);
             if (wanted[0]) store({out1, scale1}, int8_per_row(smoothed(y, smooth1, {})));
             if (wanted[1]) store({out2, scale2}, int8_per_row(smoothed(y, smooth2, {}))));

}  // namespace npusim
