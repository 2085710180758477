// Mixture of experts: sorting tokens by expert, and putting them back.
//
// An assignment is a token with one of its k choices, and is numbered token * k + choice.
#include "sim/ops/fused/int8.h"

namespace npusim {
namespace {

enum CountType : int64_t { kRunningTotals, kCounts, kExpertAndCount };
enum QuantMode : int64_t { kUnquantized = -1, kStatic, kDynamic };

// A position that names no row stands for one that was dropped.
at::Tensor rows_or_zeros(In rows, In positions) {
  if (rows.size(0) == 0) return at::zeros({positions.numel(), rows.size(1)}, rows.options());
  const at::Tensor dropped = positions.lt(0) | positions.ge(rows.size(0));
  return rows.index_select(0, positions.masked_fill(dropped, 0)).masked_fill_(dropped.unsqueeze(1), 0);
}

void expect_within(In positions, int64_t lowest, int64_t end, const char* name) {
  TORCH_CHECK((positions.ge(lowest) & positions.lt(end)).all().item<bool>(), name, " must be from ", lowest, " to ",
              end - 1);
}

void expect_unpadded(bool padded) {
  TORCH_CHECK(!padded, note_gap("padded_mode is not simulated"));
}

Results permute_results(Call& call, In tokens, In experts, int64_t kept, bool padded) {
  expect_unpadded(padded);
  expect_rank(call, tokens, 2, 2);
  expect_rank(call, experts, 1, 2);
  expect_shape(call, experts, with_size(experts.sizes(), 0, tokens.size(0)));
  const int64_t all = experts.numel(), rows = kept > 0 ? std::min(kept, all) : std::max<int64_t>(all + kept, 0);
  return several(shaped({rows, tokens.size(1)}, tokens), shaped({all}, bit(at::kInt)));
}

void permute_tokens(In tokens, In experts, In out, In positions) {
  const at::Tensor order = experts.flatten().argsort(/*stable=*/true, 0, /*descending=*/false);
  const int64_t k = experts.dim() == 1 ? 1 : experts.size(1);
  store(out, tokens.index_select(0, order.narrow(0, 0, out.size(0)).floor_divide(std::max<int64_t>(k, 1))));
  store(positions, order.argsort());
}

int64_t choices(In probs) {
  return probs.defined() ? probs.size(1) : 1;
}

// The sizes of the tokens, given the position of each assignment.
Shape token_sizes(Call& call, In rows, In positions, int64_t k, bool padded) {
  expect_unpadded(padded);
  expect_rank(call, rows, 2, 2);
  expect_rank(call, positions, 1, 1);
  TORCH_CHECK(k > 0 && positions.numel() % k == 0, call.describe(positions), " does not have ", k, " for each token");
  return {positions.numel() / k, rows.size(1)};
}

Shape unpermuted_sizes(Call& call, In rows, In positions, In probs, bool padded) {
  expect_rank(call, probs, 2, 2);
  const Shape sizes = token_sizes(call, rows, positions, choices(probs), padded);
  expect_shape(call, probs, {sizes[0], choices(probs)});
  return sizes;
}

// [token, choice, feature]. Positions past the last row are those that num_out_tokens dropped.
at::Tensor rows_by_token(In rows, In positions, int64_t k) {
  expect_within(positions, 0, std::max(rows.size(0), positions.numel()), "sorted_indices");
  return wide(rows_or_zeros(rows, positions)).view({positions.numel() / k, k, rows.size(1)});
}

at::Tensor weighted(In by_token, In probs) {
  return probs.defined() ? by_token * probs.unsqueeze(-1) : by_token;
}

Results unpermute_gradients(Call& call, In rows, In grad, In positions, In probs, bool padded, In grad_rows) {
  TORCH_CHECK(rows.defined() || !probs.defined(), "the gradient of probs needs the permuted tokens");
  expect_shape(call, grad, unpermuted_sizes(call, rows.defined() ? rows : grad_rows, positions, probs, padded));
  return several(fractional((rows.defined() ? rows : grad_rows).sizes()),
                 probs.defined() ? fractional(probs.sizes()) : unwritten());
}

void unpermute_backward(In rows, In grad, In positions, In probs, In grad_rows, In grad_probs) {
  const at::Tensor each = wide(grad).unsqueeze(1), shares = weighted(each, probs).flatten(0, 1);
  const int64_t count = grad_rows.size(0), reach = std::max(count, positions.numel());
  expect_within(positions, 0, reach, "sorted_indices");
  const at::Tensor all = at::zeros({reach, grad.size(1)}, shares.options()).index_add_(0, positions, shares);
  store(grad_rows, all.narrow(0, 0, count));
  if (probs.defined()) store(grad_probs, (rows_by_token(rows, positions, probs.size(1)) * each).sum(-1));
}

// Sorts the assignments to a range of experts. Rows past the last of them are left as they were.
struct Routing {
  at::Tensor x, experts, scale = {}, offset = {};
  int64_t most_rows, capacity = 0, expert_count, pads = 0, count_type;
  bool counts;
  int64_t quant_mode = kUnquantized;
  Ints range = {};
  int64_t lists_assignments = 0;  // rather than each assignment's row

  int64_t first() const { return range.empty() ? 0 : range[0]; }
  int64_t span() const { return (range.empty() ? expert_count : range[1]) - first(); }

  Results results(Call& call) const {
    expect_rank(call, x, 2, 2);
    expect_rank(call, experts, 2, 2);
    expect_shape(call, experts, {x.size(0), experts.size(1)});
    TORCH_CHECK(quant_mode >= kUnquantized && quant_mode <= kDynamic,
                note_gap("quant_mode ", quant_mode, " is not simulated"));
    TORCH_CHECK(pads == 0 || pads == 1, "drop_pad_mode must be 0 or 1");
    TORCH_CHECK(lists_assignments == 0 || lists_assignments == 1, "row_idx_type must be 0 or 1");
    TORCH_CHECK(count_type >= kRunningTotals && count_type <= kExpertAndCount,
                "expert_tokens_num_type must be 0, 1 or 2");
    TORCH_CHECK((range.empty() || range.size() == 2) && first() >= 0 && span() > 0 &&
                    (first() + span() <= expert_count || (expert_count <= 0 && count_type != kExpertAndCount)),
                "active_expert_range must be a start and an end within expert_num, ", expert_count);
    TORCH_CHECK(!pads || (capacity > 0 && span() == expert_count),
                "drop_pad_mode 1 needs an expert_capacity, and every expert active");
    TORCH_CHECK(!pads || !lists_assignments, note_gap("row_idx_type 1 with drop_pad_mode 1 is not simulated"));
    TORCH_CHECK(quant_mode == kStatic ? scale.defined() && offset.defined() : !offset.defined(),
                "quant_mode 0 needs a scale and an offset, and no other takes an offset");
    const int64_t all = experts.numel(), width = x.size(1);
    expect_shape(call, offset, {1});
    if (quant_mode != kDynamic) {
      expect_shape(call, scale, {quant_mode == kStatic ? 1 : x.size(0)});
    } else if (scale.defined()) {
      expect_shape(call, scale, {scale.size(0) == 1 ? 1 : span(), width});
    }

    const int64_t unpadded_rows = most_rows > 0 ? std::min(most_rows, all) : all;
    const int64_t rows = pads ? expert_count * capacity : unpadded_rows;
    return several(
        shaped(pads ? Shape{expert_count, capacity, width} : Shape{rows, width},
               bit(quant_mode == kUnquantized ? x.scalar_type() : at::kChar)),
        shaped({all}, bit(at::kInt)),
        if_wanted(counts, shaped(count_type == kExpertAndCount ? Shape{expert_count, 2} : Shape{span()},
                                 bit(at::kLong) | bit(at::kInt))),
        if_wanted(quant_mode == kDynamic || (quant_mode == kUnquantized && scale.defined()), fractional({rows})));
  }

  at::Tensor reported(In loads) const {
    if (count_type != kExpertAndCount) return count_type == kCounts || pads ? loads : loads.cumsum(0);
    const at::Tensor used = loads.nonzero().flatten();
    const at::Tensor pairs = at::stack({used + first(), loads.index_select(0, used)}, 1);
    return at::constant_pad_nd(pairs, {0, 0, 0, expert_count - used.numel()});
  }

  void run(In out, In positions, In totals, In out_scale) const {
    const at::Tensor local = experts.flatten().to(at::kLong) - first();
    const auto [owners, order] = local.masked_fill(local.lt(0), INT64_MAX).sort(/*stable=*/true, 0, false);
    const int64_t active = owners.lt(span()).sum().item<int64_t>();
    const at::Tensor loads = owners.narrow(0, 0, active).bincount({}, span());
    if (counts) store(totals, reported(loads));

    // For each row of the output, its assignment or -1, and its expert.
    at::Tensor source = order.narrow(0, 0, active), owner = owners.narrow(0, 0, active);
    if (pads) {
      const at::Tensor place = at::arange(capacity, at::kLong), start = loads.cumsum(0) - loads;
      const at::Tensor sorted = (start.unsqueeze(1) + place).masked_fill_(place.ge(loads.unsqueeze(1)), active);
      source = at::constant_pad_nd(source, {0, 1}, -1).index_select(0, sorted.flatten());
      owner = at::arange(expert_count, at::kLong).repeat_interleave(capacity);
    }
    const at::Tensor filled = source.ge(0).nonzero().flatten();
    store(positions,
          lists_assignments ? order : at::full_like(order, -1).index_copy_(0, source.index_select(0, filled), filled));

    const int64_t rows = pads ? source.numel() : std::min(active, out.size(0));
    const at::Tensor tokens = source.narrow(0, 0, rows).floor_divide(std::max<int64_t>(experts.size(1), 1));
    const auto [values, scales] = converted(tokens, owner.narrow(0, 0, rows));
    store(pads ? out : out.narrow(0, 0, rows), pads ? values.view(out.sizes()) : values);
    if (scales.defined()) store(out_scale.narrow(0, 0, rows), scales);
  }

  std::tuple<at::Tensor, at::Tensor> converted(In tokens, In owner) const {
    const at::Tensor values = rows_or_zeros(x, tokens);
    if (quant_mode == kStatic) return {saturated(rescaled(wide(values), scale, offset)), at::Tensor()};
    if (quant_mode == kUnquantized) {
      return {values, scale.defined() ? rows_or_zeros(scale.unsqueeze(1), tokens).squeeze(1) : at::Tensor()};
    }
    if (!scale.defined()) return int8_per_row(values);
    return int8_per_row(wide(values) * (scale.size(0) == 1 ? scale : scale.index_select(0, owner)));
  }
};

// V2 numbers the ways of counting from 1, and has 0 for none.
Routing routing_v2(In x, In experts, int64_t most_rows, int64_t expert_count, int64_t pads, int64_t counting,
                   bool counts_before_dropping) {
  TORCH_CHECK(!pads && !counts_before_dropping, note_gap("drop_pad_mode is not simulated for this version"));
  TORCH_CHECK(counting >= 0 && counting <= 2, "the way of counting must be 0, 1 or 2");
  return {.x = x,
          .experts = experts,
          .most_rows = most_rows,
          .expert_count = expert_count,
          .count_type = counting == 1 ? kRunningTotals : kCounts,
          .counts = counting != 0};
}

// Sums each token's rows. Bit 0 of the mode says that some were dropped, and bit 1 that positions are listed by token.
struct Finalizing {
  at::Tensor rows, positions, skip1, skip2, bias, scales, experts;
  int64_t mode, k_without_scales;

  int64_t k() const { return scales.defined() ? scales.size(1) : k_without_scales; }

  // V4 has more arguments, which torch_npu leaves null.
  Result result(Call& call, Ins tensors = {}, std::initializer_list<Ints> ranges = {}) const {
    expect_absent(call, tensors);
    for (Ints range : ranges) expect_absent({{"a list that torch_npu leaves null", !range.empty()}});
    TORCH_CHECK(mode >= 0 && mode <= 3, "drop_pad_mode must be from 0 to 3");
    TORCH_CHECK(experts.defined() || !bias.defined(), "a bias needs each row's expert");
    expect_rank(call, rows, 2, 3);
    expect_rank(call, scales, 2, 2);
    expect_rank(call, bias, 2, 2);
    TORCH_CHECK(k_without_scales == 1 || k_without_scales == k(), "k disagrees with the shape of scales");
    expect_rank(call, positions, 1, 1);
    TORCH_CHECK(k() > 0 && positions.numel() % k() == 0, call.describe(positions), " does not have ", k(),
                " for each token");
    const int64_t tokens = positions.numel() / k(), width = rows.size(-1);
    expect_shape(call, scales, {tokens, k()});
    for (In skip : {skip1, skip2}) expect_shape(call, skip, {tokens, width});
    if (bias.defined()) {
      expect_shape(call, bias, {bias.size(0), width});
      expect_shape(call, experts, {tokens, k()});
    }
    return fractional({tokens, width});
  }

  void run(In out) const {
    const at::Tensor flat = rows.flatten(0, -2);
    expect_within(positions, -1, flat.size(0), "expanded_src_to_dst_row");
    const at::Tensor by_token = mode & 2 ? positions : positions.reshape({k(), out.size(0)}).t().flatten();
    at::Tensor each = wide(rows_or_zeros(flat, by_token));
    if (bias.defined()) each += bias.index_select(0, experts.flatten());
    at::Tensor sum = weighted(each.view({out.size(0), k(), out.size(1)}), scales).sum(1);
    for (In skip : {skip1, skip2}) {
      if (skip.defined()) sum += skip;
    }
    store(out, sum);
  }
};

Result run_ends_result(Call& call, In sorted, int64_t experts) {
  expect_rank(call, sorted, 1, 1);
  return shaped({experts}, sorted);
}

}  // namespace

// Where each expert's run ends, in a sorted list of experts.
SIM_FUSED_OP(aclnnMoeComputeExpertTokens, (In sorted, int64_t experts, Out out), run_ends_result(call, sorted, experts),
             store(out, at::searchsorted(sorted.contiguous(), at::arange(experts, sorted.options()), false,
                                         /*right=*/true)));

SIM_FUSED_OP(aclnnMoeTokenPermute, (In tokens, Index experts, int64_t kept, bool padded, Out out, Out positions),
             permute_results(call, tokens, experts, kept, padded), permute_tokens(tokens, experts, out, positions));
SIM_FUSED_OP(aclnnMoeTokenPermuteGrad, (In grad, Index positions, int64_t k, bool padded, Out grad_input),
             fractional(token_sizes(call, grad, positions, k, padded)),
             store(grad_input, rows_by_token(grad, positions, k).sum(1)));

// The page: `restore` holds only with padding.
SIM_FUSED_OP(aclnnMoeTokenUnpermute,
             (In rows, Index positions, OptionalIn probs, bool padded, Ignored<Ints> restore, Out out),
             fractional(unpermuted_sizes(call, rows, positions, probs, padded)),
             store(out, weighted(rows_by_token(rows, positions, choices(probs)), probs).sum(1)));
SIM_FUSED_OP(aclnnMoeTokenUnpermuteGrad,
             (OptionalIn rows, In grad, Index positions, OptionalIn probs, bool padded, Ignored<Ints> restore,
              Out grad_rows, OptionalOut grad_probs),
             unpermute_gradients(call, rows, grad, positions, probs, padded, grad_rows),
             unpermute_backward(rows, grad, positions, probs, grad_rows, grad_probs));

// The page: `capacity` holds only when tokens are dropped.
SIM_FUSED_OP(aclnnMoeInitRoutingV2,
             (In x, Index experts, int64_t most_rows, Ignored<int64_t> capacity, int64_t expert_count, int64_t pads,
              int64_t counting, bool counts_before_dropping, Out out, Out positions, Out totals,
              Out totals_before_dropping),
             routing_v2(x, experts, most_rows, expert_count, pads, counting, counts_before_dropping).results(call),
             routing_v2(x, experts, most_rows, expert_count, pads, counting, counts_before_dropping)
                 .run(out, positions, totals, {}));
SIM_FUSED_OP(aclnnMoeInitRoutingV3,
             (In x, Index experts, OptionalIn scale, OptionalIn offset, int64_t most_rows, int64_t capacity,
              int64_t expert_count, int64_t pads, int64_t count_type, bool counts, int64_t quant_mode, Ints range,
              int64_t lists_assignments, Out out, Out positions, Out totals, Out out_scale),
             (Routing{x, experts, scale, offset, most_rows, capacity, expert_count, pads, count_type, counts,
                      quant_mode, range, lists_assignments}
                  .results(call)),
             Routing{x, experts, scale, offset, most_rows, capacity, expert_count, pads, count_type, counts, quant_mode,
                     range, lists_assignments}
                 .run(out, positions, totals, out_scale));

SIM_FUSED_OP(aclnnMoeFinalizeRoutingV2,
             (In rows, Index positions, OptionalIn skip1, OptionalIn skip2, OptionalIn bias, OptionalIn scales,
              OptionalIn experts, int64_t mode, Out out),
             (Finalizing{rows, positions, skip1, skip2, bias, scales, experts, mode, 1}.result(call)),
             Finalizing{rows, positions, skip1, skip2, bias, scales, experts, mode, 1}.run(out));
SIM_FUSED_OP(aclnnMoeFinalizeRoutingV4,
             (In rows, Index positions, OptionalIn skip1, OptionalIn skip2, OptionalIn bias, OptionalIn scales,
              OptionalIn experts, OptionalIn null1, OptionalIn null2, OptionalIn null3, OptionalIn null4, int64_t mode,
              Ints null5, Ints null6, Ints null7, int64_t k, Out out),
             (Finalizing{rows, positions, skip1, skip2, bias, scales, experts, mode, k}.result(
                 call, {null1, null2, null3, null4}, {null5, null6, null7})),
             Finalizing{rows, positions, skip1, skip2, bias, scales, experts, mode, k}.run(out));

}  // namespace npusim
