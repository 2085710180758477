#include "ops/kernels/attention_call.h"

#include "ops/kernels/flash_attention.h"

namespace npu::kernels {
namespace {

double scale_of(const AttentionCall& call) {
  return call.scale.value_or(1 / std::sqrt(static_cast<double>(call.query.size(3))));
}

std::array<int64_t, 4> score_sizes(const AttentionCall& call) {
  return {call.query.size(0), call.query.size(1), call.query.size(2), call.key.size(2)};
}

// The operator can add a bias too, but torch_npu never asks that of it here.
bool has_bias(const AttentionCall& call) {
  return call.mask.defined() && call.mask.dtype() != at::kBool;
}

// Both ways draw these bits, so a forward pass that went one way may have its backward pass go the other.
Tensor kept_bits(const AttentionCall& call) {
  return dropout_mask(call.query, c10::multiply_integers(score_sizes(call)), 1 - call.dropout_p, call.philox);
}

// A card takes a mask that is whole, shared by the heads, or shared by the heads and the batch.
Tensor hidden_keys(const AttentionCall& call) {
  std::array sizes = score_sizes(call);
  const auto is_shared = [&](int64_t dim) { return call.mask.dim() < -dim || call.mask.size(dim) == 1; };
  if (is_shared(-3)) sizes[1] = 1;
  if (is_shared(-3) && is_shared(-4)) sizes[0] = 1;
  return call.mask.logical_not().expand(sizes);
}

FlashAttention as_flash(const AttentionCall& call) {
  // Without this, a row whose keys are all hidden is inexact.
  constexpr int64_t kAllowsBlindRows = 2;
  FlashAttention flash{
      .query = call.query, .key = call.key, .value = call.value, .heads = call.query.size(1), .layout = "BNSD"};
  flash.scale = scale_of(call);
  flash.keep_probability = 1 - call.dropout_p;
  if (call.mask.defined()) flash.mask = hidden_keys(call);
  if (call.mask.defined() && call.query.size(2) > 1) flash.precision = kAllowsBlindRows;
  if (call.is_causal) flash.hide_later_keys();
  if (call.dropout_p > 0) flash.dropout_mask = kept_bits(call);
  return flash;
}

Tensor log_sum_exp_of(const Tensor& max, const Tensor& sum) {
  const auto first_copy = [](const Tensor& statistic) {
    return at::native::as_strided_tensorimpl(statistic, statistic.sizes().slice(0, 3), statistic.strides().slice(0, 3));
  };
  const Tensor result = shaped(max.sizes().slice(0, 3), max);
  NPU_LAUNCH(aclnnLog, first_copy(sum), Out(result));
  NPU_LAUNCH(aclnnInplaceAdd, Out(result), first_copy(max), at::Scalar(1));
  return result;
}

// Keys or values, with a copy of each head for every query head that shares it.
Tensor for_each_head(const Tensor& tensor, const AttentionCall& call) {
  return widened(tensor).unsqueeze(2).expand({-1, -1, call.query.size(1) / tensor.size(1), -1, -1}).flatten(1, 2);
}

Tensor scores_of(const AttentionCall& call) {
  const Tensor scores = widened(call.query).matmul(for_each_head(call.key, call).mT()).mul_(scale_of(call));
  if (has_bias(call)) {
    scores.add_(call.mask);
  } else if (call.mask.defined()) {
    scores.masked_fill_(~call.mask, -INFINITY);
  }
  if (!call.is_causal) return scores;
  return scores.masked_fill_(shaped(scores.sizes().slice(2), scores, at::kBool).fill_(true).triu_(1), -INFINITY);
}

Tensor dropped(const Tensor& weights, const AttentionCall& call) {
  if (call.dropout_p == 0) return weights;
  const Tensor out = like(weights);
  NPU_LAUNCH(aclnnDropoutDoMask, weights, kept_bits(call), call.dropout_p, Out(out));
  return out;
}

}  // namespace

Tensor AttentionCall::forward(const Tensor& out) const {
  std::pair<Tensor, Tensor> statistics;
  if (!has_bias(*this) && attempt([&] { statistics = as_flash(*this).forward(out); })) {
    return log_sum_exp_of(statistics.first, statistics.second);
  }
  const Tensor scores = scores_of(*this), result = scores.logsumexp(-1).to(at::kFloat);
  out.copy_(dropped(at::_safe_softmax(scores, -1), *this).matmul(for_each_head(value, *this)));
  return result.masked_fill_(result.isneginf(), 0);
}

std::tuple<Tensor, Tensor, Tensor, Tensor> AttentionCall::backward(const Tensor& grad, const Tensor& out,
                                                                   const Tensor& log_sum_exp, bool wants_bias) const {
  std::array<Tensor, 5> grads;
  // A maximum equal to the log-sum-exp, with a sum of one, describes the same softmax as the pair that forward made.
  const auto launch = [&] {
    const Tensor max = log_sum_exp.unsqueeze(3).expand({-1, -1, -1, FlashAttention::kStatisticsWidth});
    grads = as_flash(*this).backward(grad, out, max, like(max).fill_(1), /*wants_bias=*/false);
  };
  if (!has_bias(*this) && attempt(launch)) return {grads[0], grads[1], grads[2], Tensor()};

  const Tensor weights = at::_safe_softmax(scores_of(*this), -1), grad_out = widened(grad);
  const Tensor grad_weights = dropped(grad_out.matmul(for_each_head(value, *this).mT()), *this);
  const Tensor grad_scores = at::_softmax_backward_data(grad_weights, weights, -1, weights.scalar_type());
  const auto gradient_of = [](const Tensor& input, const Tensor& by_query_head) {
    return at::empty_like(input).copy_(by_query_head.unflatten(1, {input.size(1), -1}).sum(2));
  };
  return {gradient_of(query, grad_scores.matmul(for_each_head(key, *this)).mul_(scale_of(*this))),
          gradient_of(key, grad_scores.mT().matmul(widened(query)).mul_(scale_of(*this))),
          gradient_of(value, dropped(weights, *this).mT().matmul(grad_out)),
          wants_bias && has_bias(*this) ? grad_scores.sum_to_size(mask.sizes()).to(mask.dtype()) : Tensor()};
}

}  // namespace npu::kernels
