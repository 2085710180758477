// Sorts tokens by expert and puts them back, given a map of [tokens, experts] that marks each token's choices.
//
// Without padding every token has k rows, and `sorted_indices` lists each token's rows in turn. With padding every
// expert has as many rows, and it lists each row's token. The source is the reference code in the tests of
// Ascend/op-plugin, test/test_custom_ops.
#include "sim/ops/fused/define.h"

namespace npusim {
namespace {

// One entry for each row of the permuted tokens. `experts` is undefined where no probs need it.
struct Placement {
  at::Tensor rows, tokens, experts;
};

at::Tensor checked_positions(In positions, int64_t end, const char* name) {
  TORCH_CHECK((positions.ge(0) & positions.lt(end)).all().item<bool>(), name, " must be from 0 to ", end - 1);
  return positions.to(at::kLong);
}

// Which of `runs` equal runs each of `count` items is in.
at::Tensor run_of_each(int64_t count, int64_t runs) {
  return at::arange(runs, at::kLong).repeat_interleave(runs > 0 ? count / runs : 0);
}

// Each token's experts in turn.
at::Tensor chosen_experts(In map, int64_t rows) {
  const int64_t k = map.size(0) > 0 ? rows / map.size(0) : 0;
  TORCH_CHECK(map.ne(0).sum(1).eq(k).all().item<bool>(), "without drop_and_pad, routing_map must give every token ", k,
              " experts, since there are ", rows, " rows for ", map.size(0), " tokens");
  return map.nonzero().select(1, 1);
}

Placement placed_by_token(In positions, int64_t tokens, In map, bool has_probs) {
  const int64_t count = positions.numel();
  return {checked_positions(positions, count, "sorted_indices"), run_of_each(count, tokens),
          has_probs ? chosen_experts(map, count) : at::Tensor()};
}

Placement placed_by_expert(In rows, In owners, int64_t tokens, int64_t experts) {
  const int64_t count = rows.numel();
  const at::Tensor valid = checked_positions(rows, count, "out_index");
  return {valid, checked_positions(owners, tokens, "the numbers of tokens"),
          experts > 0 ? run_of_each(count, experts).index_select(0, valid) : at::Tensor()};
}

Placement placed(In positions, int64_t tokens, In map, In probs_like, bool pads) {
  if (!pads) return placed_by_token(positions, tokens, map, probs_like.defined());
  const int64_t experts = probs_like.defined() ? probs_like.size(1) : 0;
  return placed_by_expert(at::arange(positions.numel(), at::kLong), positions, tokens, experts);
}

void expect_map(Call& call, In map, int64_t tokens) {
  if (!map.defined()) return;
  expect_rank(call, map, 2, 2);
  expect_shape(call, map, {tokens, map.size(1)});
  TORCH_CHECK(map.scalar_type() == at::kBool || map.scalar_type() == at::kChar, "routing_map must be bool or int8");
}

void expect_equal_shares(int64_t rows, int64_t owners, const char* name) {
  TORCH_CHECK(owners > 0 ? rows % owners == 0 : rows == 0, rows, " rows cannot be shared equally by ", owners, name);
}

Results map_permute_results(Call& call, In tokens, In map, In probs, int64_t wanted, bool pads) {
  expect_rank(call, tokens, 2, 2);
  expect_map(call, map, tokens.size(0));
  if (probs.defined()) expect_numel(call, probs, map.numel());
  TORCH_CHECK(wanted >= 0, "num_out_tokens cannot be negative");
  const int64_t owners = map.size(pads ? 1 : 0), rows = owners > 0 ? wanted / owners * owners : 0;
  TORCH_CHECK(rows <= map.numel(), "num_out_tokens is ", wanted, ", but routing_map has only ", map.numel(), " places");
  return several(shaped({rows, tokens.size(1)}, tokens), if_wanted(probs.defined(), fractional({rows})),
                 shaped({rows}, bit(at::kInt)));
}

void map_permute(In tokens, In map, In probs, bool pads, In out, In out_probs, In positions) {
  const int64_t count = out.size(0);
  if (count == 0) return;
  at::Tensor owners, experts;
  if (pads) {
    const at::Tensor chosen_first = map.t().ne(0).argsort(/*stable=*/true, 1, /*descending=*/true);
    owners = chosen_first.narrow(1, 0, count / map.size(1)).flatten();
    experts = run_of_each(count, map.size(1));
    store(positions, owners);
  } else {
    const auto [sorted, order] = chosen_experts(map, count).sort(/*stable=*/true, 0, /*descending=*/false);
    owners = run_of_each(count, map.size(0)).index_select(0, order);
    experts = sorted;
    store(positions, order.argsort());
  }
  store(out, tokens.index_select(0, owners));
  if (probs.defined()) store(out_probs, probs.reshape(map.sizes()).index({owners, experts}));
}

Results map_permute_gradients(Call& call, In grad, In grad_probs, In positions, In map, int64_t experts, int64_t tokens,
                              bool pads) {
  expect_rank(call, grad, 2, 2);
  expect_shape(call, positions, {grad.size(0)});
  expect_shape(call, grad_probs, {grad.size(0)});
  expect_map(call, map, tokens);
  expect_shape(call, map, {tokens, experts});
  expect_equal_shares(grad.size(0), pads ? experts : tokens, pads ? " experts" : " tokens");
  TORCH_CHECK(pads || !grad_probs.defined() || map.defined(), "the gradient of probs needs routing_map");
  return several(fractional({tokens, grad.size(1)}), if_wanted(grad_probs.defined(), fractional({tokens, experts})));
}

void store_sums(In out, const Placement& place, In entries) {
  store(out, at::zeros(out.sizes(), entries.options()).index_add_(0, place.tokens, entries));
}

void store_in_map(In out, const Placement& place, In entries) {
  store(out, at::zeros(out.sizes(), entries.options()).index_put_({place.tokens, place.experts}, entries));
}

void map_permute_backward(In grad, In grad_probs, In positions, In map, bool pads, In out, In out_probs) {
  const Placement place = placed(positions, out.size(0), map, grad_probs.defined() ? out_probs : at::Tensor(), pads);
  store_sums(out, place, wide(grad).index_select(0, place.rows));
  if (grad_probs.defined()) store_in_map(out_probs, place, grad_probs.index_select(0, place.rows));
}

void expect_unpermutable(Call& call, In positions, In map, In probs, bool pads, Ints restore) {
  TORCH_CHECK(restore.size() == 2, "restore_shape must have 2 items: the numbers of tokens and of features");
  expect_rank(call, positions, 1, 1);
  expect_map(call, map, restore[0]);
  if (!pads) expect_equal_shares(positions.numel(), restore[0], " tokens");
  if (!probs.defined()) return;
  TORCH_CHECK(pads || map.defined(), "without drop_and_pad, probs need routing_map");
  expect_rank(call, probs, 2, 2);
  expect_shape(call, probs, {restore[0], map.defined() ? map.size(1) : probs.size(1)});
  if (pads) expect_equal_shares(positions.numel(), probs.size(1), " experts");
}

Results map_unpermute_results(Call& call, In rows, In positions, In map, In probs, bool pads, Ints restore) {
  expect_unpermutable(call, positions, map, probs, pads, restore);
  expect_shape(call, rows, {positions.numel(), restore[1]});
  const Result index = if_wanted(pads, shaped(positions.sizes(), positions));
  return several(fractional(restore), index, index, if_wanted(probs.defined(), fractional(positions.sizes())));
}

void map_unpermute(In rows, In positions, In map, In probs, bool pads, In out, In out_rows, In out_tokens,
                   In out_probs) {
  const Placement place = placed(positions, out.size(0), map, probs, pads);
  at::Tensor entries = wide(rows).index_select(0, place.rows);
  if (probs.defined()) {
    const at::Tensor weights = probs.index({place.tokens, place.experts});
    entries = entries * weights.unsqueeze(1);
    store(out_probs, weights);
  }
  store_sums(out, place, entries);
  if (pads) store({out_tokens, out_rows}, positions.sort(/*stable=*/true, 0, /*descending=*/false));
}

Results map_unpermute_gradients(Call& call, In grad, In order, In owners, In map, In rows, In probs, bool pads,
                                Ints restore) {
  expect_unpermutable(call, order, map, probs, pads, restore);
  TORCH_CHECK(rows.defined() || !probs.defined(), "the gradient of probs needs the permuted tokens");
  expect_shape(call, grad, restore);
  expect_shape(call, owners, order.sizes());
  expect_shape(call, rows, {order.numel(), restore[1]});
  if (!pads) call.leave_unread(owners);
  return several(fractional({order.numel(), restore[1]}), probs.defined() ? fractional(probs.sizes()) : unwritten());
}

void map_unpermute_backward(In grad, In order, In owners, In map, In rows, In probs, bool pads, In grad_rows,
                            In grad_probs) {
  const Placement place = pads ? placed_by_expert(order, owners, grad.size(0), probs.defined() ? probs.size(1) : 0)
                               : placed_by_token(order, grad.size(0), map, probs.defined());
  at::Tensor entries = wide(grad).index_select(0, place.tokens);
  if (probs.defined()) {
    store_in_map(grad_probs, place, (entries * rows.index_select(0, place.rows)).sum(1));
    entries = entries * probs.index({place.tokens, place.experts}).unsqueeze(1);
  }
  store(grad_rows, at::zeros_like(entries).index_copy_(0, place.rows, entries));
}

}  // namespace

SIM_FUSED_OP(aclnnMoeTokenPermuteWithRoutingMap,
             (In tokens, In map, OptionalIn probs, int64_t wanted, bool pads, Out out, OptionalOut out_probs,
              Out positions),
             map_permute_results(call, tokens, map, probs, wanted, pads),
             map_permute(tokens, map, probs, pads, out, out_probs, positions));
SIM_FUSED_OP(aclnnMoeTokenPermuteWithRoutingMapGrad,
             (In grad, OptionalIn grad_probs, Index positions, OptionalIn map, int64_t experts, int64_t tokens,
              bool pads, Out out, OptionalOut out_probs),
             map_permute_gradients(call, grad, grad_probs, positions, map, experts, tokens, pads),
             map_permute_backward(grad, grad_probs, positions, map, pads, out, out_probs));

SIM_FUSED_OP(aclnnMoeTokenUnpermuteWithRoutingMap,
             (In rows, Index positions, OptionalIn map, OptionalIn probs, bool pads, Ints restore, Out out,
              Out out_rows, Out out_tokens, OptionalOut out_probs),
             map_unpermute_results(call, rows, positions, map, probs, pads, restore),
             map_unpermute(rows, positions, map, probs, pads, out, out_rows, out_tokens, out_probs));
SIM_FUSED_OP(aclnnMoeTokenUnpermuteWithRoutingMapGrad,
             (In grad, Index order, Index owners, OptionalIn map, OptionalIn rows, OptionalIn probs, bool pads,
              Ints restore, Out grad_rows, OptionalOut grad_probs),
             map_unpermute_gradients(call, grad, order, owners, map, rows, probs, pads, restore),
             map_unpermute_backward(grad, order, owners, map, rows, probs, pads, grad_rows, grad_probs));

}  // namespace npusim
