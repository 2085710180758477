// Mixture of experts: choosing each token's experts.
#include "sim/ops/fused/define.h"

namespace npusim {
namespace {

enum Norm : int64_t { kSoftmax, kSigmoid };

// The positions of the k largest in each row. Of equals, the first comes first.
at::Tensor best(In scores, int64_t k) {
  return scores.argsort(/*stable=*/true, -1, /*descending=*/true).narrow(-1, 0, k);
}

Results softmax_gate_results(Call& call, In x, In finished, int64_t k) {
  expect_rank(call, x, 2, 3);
  expect_shape(call, finished, leading(x, 1));
  TORCH_CHECK(!finished.defined() || finished.scalar_type() == at::kBool, "finished must be bool");
  TORCH_CHECK(k >= 0 && k <= x.size(-1), "k must be from 0 to ", x.size(-1));
  const Shape sizes = concat(leading(x, 1), {k});
  return several(fractional(sizes), shaped(sizes, bit(at::kInt)), shaped(sizes, bit(at::kInt)));
}

void softmax_gate(In x, In finished, int64_t k, In out, In experts, In rows) {
  const at::Tensor scores = wide(x).softmax(-1), chosen = best(scores, k);
  store(out, scores.gather(-1, chosen));
  store(experts, finished.defined() ? chosen.masked_fill(finished.unsqueeze(-1), x.size(-1)) : chosen);
  store(rows, at::arange(rows.numel(), at::kInt).view(concat({k}, leading(x, 1))).movedim(0, -1));
}

void expect_norm(int64_t renorm, int64_t norm) {
  TORCH_CHECK(renorm == 0, note_gap("renorm is not simulated"));
  TORCH_CHECK(norm == kSoftmax || norm == kSigmoid, note_gap("norm_type ", norm, " is not simulated"));
}

Results gate_results(Call& call, In x, In bias, int64_t k, int64_t k_groups, int64_t groups, int64_t by_best_two,
                     int64_t renorm, int64_t norm) {
  expect_norm(renorm, norm);
  expect_rank(call, x, 2, 2);
  expect_shape(call, bias, {x.size(1)});
  TORCH_CHECK(groups > 0 && x.size(1) % groups == 0, "group_count must divide the ", x.size(1), " experts");
  const int64_t members = x.size(1) / groups;
  TORCH_CHECK(k_groups > 0 && k_groups <= groups, "k_group must be from 1 to ", groups);
  TORCH_CHECK(k > 0 && k <= k_groups * members, "k must be from 1 to ", k_groups * members);
  TORCH_CHECK(by_best_two == 0 || (by_best_two == 1 && members > 1),
              "group_select_mode must be 0, or 1 with groups of 2 or more");
  return several(fractional({x.size(0), k}), shaped({x.size(0), k}, bit(at::kInt)), fractional(x.sizes()));
}

// The best k experts of the best groups.
at::Tensor best_in_groups(In scores, int64_t k, int64_t k_groups, int64_t groups, bool by_best_two) {
  const at::Tensor members = scores.unflatten(1, {groups, scores.size(1) / groups});
  const at::Tensor merit = std::get<0>(members.topk(by_best_two ? 2 : 1)).sum(-1);
  const at::Tensor closed = at::ones(merit.sizes(), at::kBool).scatter_(1, best(merit, k_groups), false);
  return best(members.masked_fill(closed.unsqueeze(-1), -INFINITY).flatten(1), k);
}

// The chosen experts' weights, their numbers, and the scores of all.
auto gated_experts(In x, In bias, int64_t k, int64_t k_groups, int64_t groups, bool by_best_two, int64_t norm,
                   double factor, double eps) {
  const at::Tensor scores = norm == kSigmoid ? wide(x).sigmoid() : wide(x).softmax(1);
  const at::Tensor chosen = best_in_groups(bias.defined() ? scores + bias : scores, k, k_groups, groups, by_best_two);
  at::Tensor weights = scores.gather(1, chosen);
  if (norm == kSigmoid) weights = weights / (weights.sum(1, true) + eps);
  return std::tuple(weights * factor, chosen, scores);
}

at::Tensor gate_gradient(In scores, In grad, In experts, int64_t norm, double factor, double eps) {
  const at::Tensor chosen = experts.to(at::kLong), weights = scores.gather(1, chosen);
  at::Tensor slope = wide(grad) * factor;
  if (norm == kSigmoid) {
    const at::Tensor total = weights.sum(1, true) + eps;
    slope = (slope - (slope * weights / total).sum(1, true)) / total;
  }
  slope = at::zeros_like(scores).scatter_add_(1, chosen, slope);
  return norm == kSigmoid ? at::sigmoid_backward(slope, scores)
                          : at::_softmax_backward_data(slope, scores, 1, scores.scalar_type());
}

Result gate_gradient_result(Call& call, In scores, In grad, In experts, int64_t renorm, int64_t norm) {
  expect_norm(renorm, norm);
  expect_rank(call, scores, 2, 2);
  expect_shape(call, grad, {scores.size(0), grad.size(1)});
  expect_shape(call, experts, grad.sizes());
  return fractional(scores.sizes());
}

}  // namespace

SIM_FUSED_OP(aclnnMoeGatingTopKSoftmax, (In x, OptionalIn finished, int64_t k, Out out, IndexOut experts, Out rows),
             softmax_gate_results(call, x, finished, k), softmax_gate(x, finished, k, out, experts, rows));

// torch_npu's gradient reads the scores whatever `wants_scores` is: see derivatives.yaml in Ascend/op-plugin.
SIM_FUSED_OP(aclnnMoeGatingTopK,
             (In x, OptionalIn bias, int64_t k, int64_t k_groups, int64_t groups, int64_t by_best_two, int64_t renorm,
              int64_t norm, Ignored<bool> wants_scores, double factor, double eps, Out out, IndexOut experts,
              Out all_scores),
             gate_results(call, x, bias, k, k_groups, groups, by_best_two, renorm, norm),
             store({out, experts, all_scores},
                   gated_experts(x, bias, k, k_groups, groups, by_best_two, norm, factor, eps)));
SIM_FUSED_OP(aclnnMoeGatingTopKBackward,
             (In scores, In grad, Index experts, int64_t renorm, int64_t norm, double factor, double eps,
              Out grad_input),
             gate_gradient_result(call, scores, grad, experts, renorm, norm),
             store(grad_input, gate_gradient(wide(scores), grad, experts, norm, factor, eps)));

}  // namespace npusim
