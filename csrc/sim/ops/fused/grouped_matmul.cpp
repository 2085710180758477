// One matrix product for each expert. Rows that belong to no group are left as they were.
#include "sim/ops/fused/int8.h"
#include "sim/ops/fused/layers.h"

namespace npusim {
namespace {

enum GroupType : int64_t { kUngrouped = -1, kByRows = 0, kByDepth = 2 };
enum ListType : int64_t { kEnds, kSizes, kIndexAndSize };
enum Activation : int64_t { kIdentity, kRelu, kTanhGelu, kErfGelu, kFastGelu, kSilu };

struct Group {
  int64_t index, begin, size;
};

void expect_group_list(Call& call, In list, int64_t type, int64_t count) {
  TORCH_CHECK(type >= kEnds && type <= kIndexAndSize, "group_list_type must be 0, 1 or 2");
  TORCH_CHECK(list.scalar_type() == at::kLong, "group_list must be int64");
  expect_shape(call, list, type == kIndexAndSize ? Shape{count, 2} : Shape{count});
}

std::vector<Group> groups_in(In list, int64_t type, int64_t extent) {
  const at::Tensor dense = list.contiguous();
  const int64_t* const items = dense.const_data_ptr<int64_t>();
  std::vector<Group> groups;
  int64_t begin = 0;
  for (int64_t i = 0; i < list.size(0); ++i) {
    const int64_t index = type == kIndexAndSize ? items[2 * i] : i;
    const int64_t value = type == kIndexAndSize ? items[2 * i + 1] : items[i];
    const int64_t lowest = type == kEnds ? begin : 0;
    const int64_t highest = lowest + extent - begin;
    TORCH_CHECK(value >= lowest && value <= highest, "item ", i, " of group_list is ", value,
                ", but with group_list_type ", type, " it must be from ", lowest, " to ", highest);
    TORCH_CHECK(index >= 0 && index < list.size(0), "group_list names group ", index, " of ", list.size(0));
    groups.push_back({index, begin, value - lowest});
    begin += groups.back().size;
  }
  return groups;
}

at::Tensor activated(In y, int64_t activation) {
  switch (activation) {
    case kRelu:
      return y.relu();
    case kTanhGelu:
      return at::gelu(y, "tanh");
    case kFastGelu:
      return fast_gelu(y);
    case kSilu:
      return at::silu(y);
    default:
      return y;
  }
}

// The operands come as a tensor for each group, or as one: x by rows, and the others with the group as a dimension.
struct Grouped {
  Ins x, weight, bias, scale, antiquant_scale, antiquant_offset, out;
  int64_t split_item;
  at::Tensor list;
  int64_t group_type = kByRows, list_type = kEnds, activation = kIdentity;
  Ins row_scale = {};

  bool is_stacked() const { return weight.size() == 1 && weight[0].dim() == 3; }
  int64_t count() const { return is_stacked() ? weight[0].size(0) : std::ssize(weight); }
  bool has_one_output() const { return split_item >= 2; }
  bool cuts_x() const { return x.size() == 1 && list.defined(); }

  at::Tensor of_group(Ins parts, int64_t i) const {
    if (parts.empty()) return {};
    return is_stacked() && parts.size() == 1 ? parts[0][i] : parts[i];
  }

  Results results(Call& call, Unsimulated unsimulated) const {
    for (In each : weight) call.accept_private_format(each);
    expect_absent(unsimulated);
    TORCH_CHECK(!x.empty() && !weight.empty(), "neither x nor weight may be an empty list");
    TORCH_CHECK(split_item >= 0 && split_item <= 3, "split_item must be from 0 to 3");
    TORCH_CHECK(group_type == kUngrouped || group_type == kByRows || group_type == kByDepth,
                "group_type must be -1, 0 or 2");
    TORCH_CHECK(activation >= kIdentity && activation <= kSilu && activation != kErfGelu,
                "act_type must be 0, 1, 2, 4 or 5");
    expect_dtypes(call);
    return group_type == kByDepth ? results_by_depth(call) : results_by_rows(call);
  }

  void expect_dtypes(Call& call) const {
    const bool is_quantized = !x[0].is_floating_point(), is_weight_only = !antiquant_scale.empty();
    for (In each : x) {
      if (is_quantized) expect_int8(call, each);
      TORCH_CHECK(each.dtype() == x[0].dtype(), "the members of x must have one dtype");
    }
    for (In each : weight) {
      if (is_quantized || is_weight_only || each.scalar_type() == at::kInt) expect_int8(call, each);
      TORCH_CHECK(is_weight_only || each.dtype() == x[0].dtype(),
                  "x and weight must have one dtype, unless there is an antiquant_scale");
    }
    for (In each : scale) expect_scale(call, each);
    TORCH_CHECK(is_quantized || (scale.empty() && row_scale.empty()), "scale and per_token_scale need an int8 x");
    TORCH_CHECK(!is_quantized || !is_weight_only, "antiquant_scale needs a floating point x");
    TORCH_CHECK(is_weight_only || antiquant_offset.empty(), "antiquant_offset needs antiquant_scale");
  }

  DtypeSet output_dtypes() const {
    if (x[0].is_floating_point()) return holders_of(at::kFloat);
    return bit(at::kInt) | (scale.empty() ? 0 : holders_of(at::kFloat) | bit(at::kChar));
  }

  // x is [m, k], and each group takes some of k, as in a weight's gradient.
  Results results_by_depth(Call& call) const {
    TORCH_CHECK(x.size() == 1 && list.defined(), "group_type 2 needs one x and a group_list");
    TORCH_CHECK(x[0].is_floating_point() && antiquant_scale.empty() && bias.empty() && activation == kIdentity &&
                    list_type != kIndexAndSize,
                note_gap("group_type 2 with quantization, bias, act_type or group_list_type 2 is not simulated"));
    expect_rank(call, x[0], 2, 2);
    for (In each : weight) expect_rank(call, each, 2, 2);
    expect_group_list(call, list, list_type, weight.size() == 1 ? list.numel() : std::ssize(weight));
    if (weight.size() == 1) expect_shape(call, weight[0], {x[0].size(1), weight[0].size(1)});
    if (has_one_output()) {
      for (In each : weight) expect_shape(call, each, {each.size(0), weight[0].size(1)});
      return fractional({list.numel(), x[0].size(0), weight[0].size(1)});
    }
    TORCH_CHECK(std::ssize(weight) == list.numel(), "an output for each group needs a weight for each");
    Results all;
    for (In each : weight) all.push_back(fractional({x[0].size(0), each.size(1)}));
    return all;
  }

  Results results_by_rows(Call& call) const {
    TORCH_CHECK(cuts_x() || std::ssize(x) == count(), "there are ", count(), " weights, which need as many x, or one ",
                "and a group_list");
    TORCH_CHECK(row_scale.empty() || row_scale.size() == x.size(), "per_token_scale must be as long a list as x");
    if (list.defined()) expect_group_list(call, list, list_type, count());
    for (size_t i = 0; i < x.size(); ++i) {
      expect_rank(call, x[i], 2, list.defined() || has_one_output() ? 2 : 6);
      if (!row_scale.empty()) expect_shape(call, row_scale[i], leading(x[i], 1));
    }
    for (Ins parts : {bias, scale, antiquant_scale, antiquant_offset}) {
      const bool is_whole = is_stacked() && parts.size() == 1 && parts[0].dim() > 0;
      TORCH_CHECK(parts.empty() || (is_whole ? parts[0].size(0) : std::ssize(parts)) == count(),
                  call.describe(parts[0]), " does not have a part for each of the ", count(), " groups");
    }
    TORCH_CHECK(has_one_output() || std::ssize(out) == count(), "there must be an output for each group");

    Results all;
    for (int64_t i = 0; i < count(); ++i) {
      In rows = x[cuts_x() ? 0 : i];
      In matrix = weight[is_stacked() ? 0 : i];
      if (!is_stacked()) expect_rank(call, matrix, 2, 2);
      TORCH_CHECK(rows.size(-1) == matrix.size(-2), "shapes ", rows.sizes(), " and ", matrix.sizes(),
                  " cannot be multiplied");
      const int64_t n = matrix.size(-1);
      for (Ins parts : {bias, scale, antiquant_scale, antiquant_offset}) {
        TORCH_CHECK(parts.empty() || at::is_expandable_to(of_group(parts, i).sizes(), {1, n}), call.describe(parts[0]),
                    " does not fit a weight of ", n, " columns");
      }
      if (has_one_output()) {
        TORCH_CHECK(n == weight[0].size(-1), "weights that share an output must have as many columns");
      } else {
        all.push_back(shaped(cuts_x() ? Shape{out[i].size(0), n} : concat(leading(rows, 1), {n}), output_dtypes()));
      }
    }
    if (!has_one_output()) return all;
    int64_t total = 0;
    for (In each : x) total += each.size(0);
    return shaped({total, weight[0].size(-1)}, output_dtypes());
  }

  // Where x is not cut, a group_list can only repeat what its shapes say.
  std::vector<Group> row_groups() const {
    if (cuts_x()) return groups_in(list, list_type, x[0].size(0));
    std::vector<Group> groups;
    int64_t total = 0;
    for (int64_t i = 0; i < count(); ++i) {
      groups.push_back({i, total, x[i].size(0)});
      total += x[i].size(0);
    }
    if (!list.defined()) return groups;
    for (const Group& listed : groups_in(list, list_type, total)) {
      TORCH_CHECK(listed.size == x[listed.index].size(0), "group_list disagrees with the rows of x[", listed.index,
                  "]");
    }
    return groups;
  }

  at::Tensor product(const Group& group, Dtype dtype) const {
    const int64_t i = group.index;
    const auto rows_of = [&](Ins parts) -> at::Tensor {
      if (parts.empty()) return {};
      return cuts_x() ? parts[0].narrow(0, group.begin, group.size) : parts[i];
    };
    const at::Tensor rows = rows_of(x), matrix = of_group(weight, i), shift = of_group(bias, i);
    if (!rows.is_floating_point())
      return int8_product(rows, matrix, {shift, of_group(scale, i), rows_of(row_scale)}, dtype);
    const at::Tensor y = at::matmul(
        wide(rows), antiquant_scale.empty()
                        ? wide(matrix)
                        : antiquantized(matrix, of_group(antiquant_scale, i), of_group(antiquant_offset, i)));
    return shift.defined() ? y + shift : y;
  }

  void run() const {
    if (group_type == kByDepth) {
      for (const auto& [i, begin, size] : groups_in(list, list_type, x[0].size(1))) {
        const at::Tensor matrix = weight.size() == 1 ? weight[0].narrow(0, begin, size) : weight[i];
        store(has_one_output() ? out[0][i] : out[i], at::mm(wide(x[0].narrow(1, begin, size)), wide(matrix)));
      }
      return;
    }
    for (const Group& group : row_groups()) {
      const at::Tensor target = has_one_output() ? out[0].narrow(0, group.begin, group.size) : out[group.index];
      TORCH_CHECK(target.size(0) == group.size, "group_list disagrees with the rows of output ", group.index);
      if (group.size > 0) store_saturating(target, activated(product(group, target.scalar_type()), activation));
    }
  }
};

at::Tensor ends_as_tensor(Ints ends) {
  return ends.empty() ? at::Tensor() : at::tensor(ends);
}

// x is [k, m] and the weight [k, n]. Each group takes some of k, and adds its product to its part of `total`.
Result accumulated_result(Call& call, In x, In weight, In ends, In total, Unsimulated unsimulated) {
  expect_absent(unsimulated);
  expect_rank(call, x, 2, 2);
  expect_rank(call, weight, 2, 2);
  expect_shape(call, weight, {x.size(0), weight.size(1)});
  TORCH_CHECK(x.is_floating_point() && x.dtype() == weight.dtype(), "x and weight must have one floating point dtype");
  expect_group_list(call, ends, kEnds, ends.numel());
  const int64_t count = ends.numel(), m = x.size(1), n = weight.size(1);
  return fractional(total.dim() == 3 ? Shape{count, m, n} : Shape{count * m, n});
}

void accumulate_by_depth(In x, In weight, In ends, In total) {
  for (const auto& [i, begin, size] : groups_in(ends, kEnds, x.size(0))) {
    const at::Tensor part = total.dim() == 3 ? total[i] : total.narrow(0, i * x.size(1), x.size(1));
    store(part, wide(part) + at::mm(wide(x.narrow(0, begin, size)).t(), wide(weight.narrow(0, begin, size))));
  }
}

// A quantized product for each expert, then SwiGLU, and then int8 again.
struct GroupedSwiglu {
  at::Tensor x;
  Ins weights, scales, assists;
  at::Tensor row_scale, smooth, list;
  int64_t list_type, dequant_mode;

  bool is_split() const { return is_int4(weights[0]) && !is_int4(x); }

  // A client may have cut the weight into tiles itself: see Note [Private formats].
  Shape matrix_sizes() const {
    In tiles = weights[0];
    return {tiles.size(0), tiles.size(2) * tiles.size(3), tiles.size(1) * tiles.size(4)};
  }
  at::Tensor matrix_of(int64_t expert) const {
    return weights[0].dim() == 5 ? join_tiles(weights[0][expert]) : weights[0][expert];
  }

  Results results(Call& call, In out, Unsimulated unsimulated) const {
    for (In each : weights) call.accept_private_format(each);
    expect_absent(unsimulated);
    TORCH_CHECK(weights.size() == 1 && scales.size() == 1, "weight and weight_scale must each be one tensor");
    // The alias's format cast is a plain copy, so under it five dimensions may hold either order.
    TORCH_CHECK(weights[0].dim() != 5 || call.has_private_format(weights[0]),
                note_gap("a weight in tiles, with 5 dimensions, is simulated only under torch_npu"));
    const at::Tensor weight =
        weights[0].dim() == 5 ? at::empty(matrix_sizes(), weights[0].options().device(at::kMeta)) : weights[0];
    In scale = scales[0];
    TORCH_CHECK(is_int4(weight) || !is_int4(x), "an int4 x needs an int4 weight");
    TORCH_CHECK(assists.size() == is_split(), "weight_assist_matrix is one tensor for int8 by int4, and else absent");
    TORCH_CHECK(is_int4(x) || !smooth.defined(), note_gap("smooth_scale is simulated only for an int4 x"));
    TORCH_CHECK(dequant_mode == 0 || is_split(), "dequant_mode 1, a scale for each run of rows, needs int8 by int4");
    expect_int8(call, out);
    expect_rank(call, x, 2, 2);
    expect_rank(call, weight, 3, 3);
    const int64_t count = weight.size(0), k = unpacked_sizes(call, x)[1], n = unpacked_sizes(call, weight)[2];
    TORCH_CHECK(n > 0 && n % 2 == 0, "the weight must have an even number of columns");
    expect_shape(call, weight, {count, k, weight.size(2)});
    const bool has_runs = is_split() && scale.dim() == 3 && scale.size(1) > 0 && k % scale.size(1) == 0;
    expect_shape(call, scale, has_runs ? Shape{count, scale.size(1), n} : Shape{count, n});
    expect_scale(call, scale);
    for (In assist : assists) expect_shape(call, assist, {count, n});
    if (smooth.defined()) expect_shape(call, smooth, smooth.dim() == 1 ? Shape{count} : Shape{count, n / 2});
    expect_shape(call, row_scale, {x.size(0)});
    expect_group_list(call, list, list_type, count);
    return several(shaped({x.size(0), n / 2}, bit(at::kChar)), shaped({x.size(0)}, bit(at::kFloat)));
  }

  void run(In out, In out_scale) const {
    for (const Group& group : groups_in(list, list_type, x.size(0))) {
      if (group.size == 0) continue;
      const auto rows = [&](In whole) { return whole.narrow(0, group.begin, group.size); };
      const at::Tensor matrix = unpacked(matrix_of(group.index)), scale = scales[0][group.index];
      const at::Tensor y = is_split() ? split_product(rows(x), matrix, at::atleast_2d(scale), assists[0][group.index])
                                      : int8_product(unpacked(rows(x)), matrix, {.scale = scale}, at::kFloat);
      const auto half = (y * rows(row_scale).unsqueeze(-1)).chunk(2, -1);
      const at::Tensor gated = at::silu(half[0]) * half[1];
      store({rows(out), rows(out_scale)}, int8_per_row(smooth.defined() ? gated * smooth[group.index] : gated));
    }
  }
};

}  // namespace

#define GROUPED(...) (Grouped{x, weight, bias, scale, antiquant_scale, antiquant_offset, out, split_item, __VA_ARGS__})

SIM_FUSED_OP(aclnnGroupedMatmul,
             (Ins x, Ins weight, Ins bias, Ins scale, Ins offset, Ins antiquant_scale, Ins antiquant_offset, Ints ends,
              int64_t split_item, Outs out),
             GROUPED(ends_as_tensor(ends)).results(call, {{"offset", !offset.empty()}}),
             GROUPED(ends_as_tensor(ends)).run());

// The pages: `tuning` is only a hint for a card's tiling. torch_npu sets `quant_group_size` only for an int4 weight,
// which is refused.
#define SIM_GROUPED_MATMUL(name, ...)                                                                                 \
  SIM_FUSED_OP(name,                                                                                                  \
               (Ins x, Ins weight, Ins bias, Ins scale, Ins offset, Ins antiquant_scale, Ins antiquant_offset,        \
                Ins per_token_scale, OptionalIn group_list, Ins activation_input, Ins activation_scale,               \
                Ins activation_offset, int64_t split_item, int64_t group_type, int64_t list_type, int64_t activation, \
                __VA_ARGS__, Outs activation_out, Outs scale_out),                                                    \
               GROUPED(group_list, group_type, list_type, activation, per_token_scale)                                \
                   .results(call, {{"offset", !offset.empty()},                                                       \
                                   {"activation_input", !activation_input.empty()},                                   \
                                   {"activation_quant_scale", !activation_scale.empty()},                             \
                                   {"activation_quant_offset", !activation_offset.empty()},                           \
                                   {"the activation as an output", !activation_out.empty()},                          \
                                   {"the scale as an output", !scale_out.empty()}}),                                  \
               GROUPED(group_list, group_type, list_type, activation, per_token_scale).run())

SIM_GROUPED_MATMUL(aclnnGroupedMatmulV4, Outs out);
SIM_GROUPED_MATMUL(aclnnGroupedMatmulV5, Ignored<Ints> tuning, Outs out);
SIM_GROUPED_MATMUL(aclnnGroupedMatmulWeightNz, Ignored<Ints> tuning, Ignored<int64_t> quant_group_size, Outs out);

SIM_FUSED_OP(aclnnGroupedMatmulAdd,
             (In x, In weight, In group_list, InOut total, bool transposes_x, bool transposes_weight,
              int64_t group_type),
             accumulated_result(call, x, weight, group_list, total,
                                {{"transpose_x=False", !transposes_x},
                                 {"transpose_weight=True", transposes_weight},
                                 {"a group_type other than 2", group_type != kByDepth}}),
             accumulate_by_depth(x, weight, group_list, total));

#define SIM_GROUPED_SWIGLU(name)                                                                                      \
  SIM_FUSED_OP(                                                                                                       \
      name,                                                                                                           \
      (In x, Ins weight, Ins weight_scale, Ins assist, OptionalIn bias, In x_scale, OptionalIn smooth, In group_list, \
       int64_t dequant_mode, int64_t dequant_dtype, int64_t quant_mode, int64_t list_type, Ignored<Ints> tuning,      \
       Out out, Out out_scale),                                                                                       \
      (GroupedSwiglu{x, weight, weight_scale, assist, x_scale, smooth, group_list, list_type, dequant_mode}.results(  \
          call, out,                                                                                                  \
          {{"bias", bias.defined()},                                                                                  \
           {"a dequant_mode other than 0 or 1", dequant_mode != 0 && dequant_mode != 1},                              \
           {"a dequant_dtype other than float32", dequant_dtype != ACL_FLOAT},                                        \
           {"a quant_mode other than 0", quant_mode != 0}})),                                                         \
      GroupedSwiglu{x, weight, weight_scale, assist, x_scale, smooth, group_list, list_type, dequant_mode}.run(       \
          out, out_scale))

SIM_GROUPED_SWIGLU(aclnnGroupedMatmulSwigluQuantV2);
SIM_GROUPED_SWIGLU(aclnnGroupedMatmulSwigluQuantWeightNzV2);

}  // namespace npusim
