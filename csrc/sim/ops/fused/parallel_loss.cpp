// A last projection and its cross entropy, for a rank that holds a part of the vocabulary. The client reduces the
// maxima and the sums over the ranks between the first two operators.
#include "sim/ops/fused/define.h"

namespace npusim {
namespace {

// Of the logits.
Shape projected_sizes(Call& call, In x, In weight, std::initializer_list<at::Tensor> per_row) {
  expect_rank(call, x, 2, 2);
  expect_shape(call, weight, {weight.size(0), x.size(1)});
  for (In each : per_row) expect_shape(call, each, {x.size(0)});
  return {x.size(0), weight.size(0)};
}

// A mask has a bit for each row, from the highest bit on, which is set if another rank has the row's target.
at::Tensor bit_places() {
  return at::arange(7, -1, -1, at::kByte);
}

Results max_sum_results(Call& call, In x, In weight, In target, int64_t first, int64_t last) {
  const Shape sizes = projected_sizes(call, x, weight, {target});
  TORCH_CHECK(0 <= first && first <= last, "the vocabulary cannot run from ", first, " to ", last);
  const Result per_row = fractional({sizes[0]});
  return several(per_row, per_row, per_row, shaped({(sizes[0] + 7) / 8}, bit(at::kByte)), target, fractional(sizes));
}

at::Tensor packed_mask(In flags) {
  const int64_t bytes = (flags.numel() + 7) / 8;
  const at::Tensor bits = at::constant_pad_nd(flags.to(at::kByte), {0, 8 * bytes - flags.numel()}, 1);
  return bits.view({bytes, 8}).bitwise_left_shift(bit_places()).sum(1);
}

at::Tensor unpacked_mask(In mask, int64_t rows) {
  return mask.unsqueeze(1).bitwise_right_shift(bit_places()).bitwise_and(1).flatten().narrow(0, 0, rows);
}

// The outputs of the first operator, in their order.
auto max_and_sum(In x, In weight, In target, int64_t first, int64_t last) {
  const at::Tensor logits = wide(x).mm(wide(weight).t());
  const at::Tensor maxima = logits.amax(1);
  const at::Tensor lowered = logits - maxima.unsqueeze(1);
  const at::Tensor elsewhere = target.lt(first) | target.gt(last);
  const at::Tensor own_target = (target.to(at::kLong) - first).masked_fill_(elsewhere, 0);
  const at::Tensor predicted = lowered.gather(1, own_target.unsqueeze(1)).squeeze(1).masked_fill_(elsewhere, 0);
  return std::tuple(maxima, lowered.exp().sum(1), predicted, packed_mask(elsewhere), own_target, logits);
}

at::Tensor probabilities(In logits, In maxima, In sums) {
  return (wide(logits) - maxima.unsqueeze(1)).exp_().div_(sums.unsqueeze(1));
}

void expect_no_smoothing(double smoothing) {
  TORCH_CHECK(smoothing == 0, "label_smoothing must be 0");
}

Results reduced_loss_results(Call& call, In maxima, In sums, In predicted, double smoothing, In x, In weight,
                             In logits) {
  expect_no_smoothing(smoothing);
  TORCH_CHECK(!x.defined() && !weight.defined(), "input and weight must be absent");
  expect_rank(call, maxima, 1, 1);
  for (In per_row : {sums, predicted}) expect_shape(call, per_row, maxima.sizes());
  return several(maxima, logits.defined() ? fractional({maxima.size(0), logits.size(-1)}) : unwritten());
}

Results projection_gradients(Call& call, In grad, In x, In weight, In mask, In own_target, double smoothing, In maxima,
                             In sums, In softmax) {
  expect_no_smoothing(smoothing);
  TORCH_CHECK(softmax.defined() || (maxima.defined() && sums.defined()),
              "it needs softmax, or the maxima and the sums");
  expect_shape(call, softmax, projected_sizes(call, x, weight, {grad, own_target, maxima, sums}));
  TORCH_CHECK(mask.dim() == 1 && mask.scalar_type() == at::kByte && 8 * mask.numel() >= x.size(0),
              "target_mask must be uint8, with a bit for each row");
  return several(x, weight);
}

auto projection_backward(In grad, In x, In weight, In mask, In own_target, In maxima, In sums, In softmax) {
  const at::Tensor shares =
      softmax.defined() ? wide(softmax) : probabilities(wide(x).mm(wide(weight).t()), maxima, sums);
  const at::Tensor minus_one_if_own = unpacked_mask(mask, x.size(0)).to(shares.dtype()).sub(1);
  const at::Tensor slope =
      shares.scatter_add(1, own_target.to(at::kLong).unsqueeze(1), minus_one_if_own.unsqueeze(1)) * grad.unsqueeze(1);
  return std::tuple(slope.mm(wide(weight)), slope.t().mm(wide(x)));
}

}  // namespace

SIM_FUSED_OP(aclnnFusedLinearOnlineMaxSum,
             (In x, In weight, Index target, int64_t first, int64_t last, Out maxima, Out sums, Out predicted, Out mask,
              Out own_target, OptionalOut logits),
             max_sum_results(call, x, weight, target, first, last),
             store({maxima, sums, predicted, mask, own_target, logits}, max_and_sum(x, weight, target, first, last)));

SIM_FUSED_OP(aclnnFusedCrossEntropyLossWithMaxSum,
             (In maxima, In sums, In predicted, double smoothing, OptionalIn x, OptionalIn weight, OptionalIn logits,
              Out loss, OptionalOut softmax),
             reduced_loss_results(call, maxima, sums, predicted, smoothing, x, weight, logits),
             store(loss, sums.log() - predicted);
             if (logits.defined()) store(softmax, probabilities(logits, maxima, sums)));

SIM_FUSED_OP(aclnnFusedLinearCrossEntropyLossGrad,
             (In grad, In x, In weight, In mask, Index own_target, double smoothing, OptionalIn maxima, OptionalIn sums,
              OptionalIn softmax, Out grad_input, Out grad_weight),
             projection_gradients(call, grad, x, weight, mask, own_target, smoothing, maxima, sums, softmax),
             store({grad_input, grad_weight},
                   projection_backward(grad, x, weight, mask, own_target, maxima, sums, softmax)));

}  // namespace npusim
