// Losses. A reduction is ATen's number: 0 none, 1 mean, 2 sum.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

int64_t divisor(int64_t reduction, In unreduced) {
  return reduction == at::Reduction::Mean ? unreduced.numel() : 1;
}

Result loss(Ints unreduced, int64_t reduction) {
  TORCH_CHECK(reduction >= 0 && reduction < at::Reduction::END, "there is no reduction ", reduction);
  return fractional(reduction == at::Reduction::None ? unreduced : Ints());
}

// Of an input, a target and any weights, element by element.
Result loss(Call& call, int64_t reduction) {
  return loss(broadcast(call).sizes, reduction);
}

// Clients ask for the gradient in the shape of the input, or in the one to which it was broadcast.
Result loss_gradient(Call& call, In of, In out) {
  return either(out, fractional(of.sizes()), fractional(broadcast(call).sizes));
}

void store_gradient(Out out, In slope) {
  store(out, at::is_expandable_to(slope.sizes(), out.sizes()) ? slope.expand_as(out) : at::sum_to(slope, out.sizes()));
}

void logits_backward(In grad, In self, In target, In weight, In positive, int64_t reduction, Out grad_input) {
  const at::Tensor pull = positive.defined() ? wide(target) * positive : wide(target);
  const at::Tensor slope = ((pull + 1 - target) * wide(self).sigmoid() - pull) * grad;
  store_gradient(grad_input, (weight.defined() ? slope * weight : slope) / divisor(reduction, self));
}

void kl_div_target_backward(In grad, In self, In target, int64_t reduction, bool log_target, Out grad_target) {
  const at::Tensor slope =
      log_target ? target.exp() * (target - self + 1) : (target.log() - self + 1).masked_fill_(target == 0, 0);
  store_gradient(grad_target, slope * grad / divisor(reduction, slope));
}

// The classes are dimension 1 of the input, or its only one.
Results nll_results(Call& call, In self, int64_t rank, In target, In weight, int64_t reduction) {
  expect_rank(call, self, rank == 2 ? 1 : rank, rank);
  const Shape unreduced = reduced(self, self.dim() > 1, false);
  if (self.dim() == 1) {
    expect_numel(call, target, 1);
  } else {
    expect_shape(call, target, unreduced);
  }
  expect_numel(call, weight, self.size(self.dim() > 1));
  return several(loss(unreduced, reduction), fractional({}));
}

Result nll_gradient(Call& call, In grad, In self, int64_t rank, In target, In weight, int64_t reduction, In total) {
  expect_numel(call, grad, c10::multiply_integers(nll_results(call, self, rank, target, weight, reduction)[0].sizes));
  expect_numel(call, total, 1);
  return self;
}

Results multilabel_results(Call& call, In self, In target, int64_t reduction) {
  expect_rank(call, self, 0, 2);
  expect_numel(call, target, self.numel());
  return several(loss(self.sizes().slice(0, self.dim() == 2), reduction), shaped(target.sizes()));
}

// The input is [time, batch, classes]. A card's alpha has its last dimension rounded up to a multiple of 8.
Results ctc_results(Call& call, In self, In targets, Ints lengths, Ints target_lengths, int64_t blank, In alpha) {
  expect_rank(call, self, 3, 3);
  expect_rank(call, targets, 1, 2);
  const int64_t time = self.size(0), batch = self.size(1);
  TORCH_CHECK(batch > 0 && std::ssize(lengths) == batch && std::ssize(target_lengths) == batch, "a batch of ", batch,
              " needs that many input lengths and target lengths");
  TORCH_CHECK(std::ranges::min(lengths) >= 0 && std::ranges::max(lengths) <= time, "the input lengths ", lengths,
              " do not fit ", time, " steps");
  const int64_t longest = std::ranges::max(target_lengths);
  const bool fits = targets.dim() == 1 ? c10::sum_integers(target_lengths) <= targets.size(0)
                                       : batch == targets.size(0) && longest <= targets.size(1);
  TORCH_CHECK(fits && std::ranges::min(target_lengths) >= 0, "the target lengths ", target_lengths,
              " do not fit targets of shape ", targets.sizes());
  TORCH_CHECK(blank >= 0 && blank < self.size(2), "the blank ", blank, " is not one of ", self.size(2), " classes");
  const int64_t states = 2 * longest + 1;
  return several(fractional({batch}),
                 either(alpha, fractional({batch, time, (states + 7) / 8 * 8}), fractional({batch, time, states})));
}

Result ctc_gradient(Call& call, In grad, In self, In output, In alpha, const Results& forward) {
  expect_shape(call, grad, forward[0].sizes);
  expect_shape(call, output, forward[0].sizes);
  expect_shape(call, alpha, forward[1].sizes);
  return self;
}

// ATen reads at these positions without looking. What pads a row of targets may be anything.
at::Tensor classes(In targets, Ints target_lengths, In self) {
  const at::Tensor lengths = at::tensor(target_lengths);
  const at::Tensor is_used = at::arange(targets.size(-1)) < (targets.dim() == 1 ? lengths.sum() : lengths.unsqueeze(1));
  TORCH_CHECK(!(is_used & (targets.lt(0) | targets.ge(self.size(2)))).any().item<bool>(),
              "a target is out of range for ", self.size(2), " classes");
  return targets;
}

void ctc(In self, In targets, Ints lengths, Ints target_lengths, int64_t blank, bool zero_infinity, Out out,
         Out alpha) {
  const auto [losses, log_alpha] =
      at::_ctc_loss(wide(self), classes(targets, target_lengths, self), lengths, target_lengths, blank, zero_infinity);
  store(out, losses);
  store(alpha.fill_(-INFINITY).slice(2, 0, log_alpha.size(2)), log_alpha);
}

}  // namespace

SIM_OP(aclnnMseLoss, (In self, In target, int64_t reduction, Out out), loss(call, reduction),
       store(out, at::mse_loss(wide(self), wide(target), reduction)));
SIM_OP(aclnnMseLossBackward, (In grad, In self, In target, int64_t reduction, Out grad_input),
       loss_gradient(call, self, grad_input),
       store_gradient(grad_input, at::mse_loss_backward(wide(grad), wide(self), wide(target), reduction)));
SIM_OP(aclnnL1Loss, (In self, In target, int64_t reduction, Out out), shaped(loss(call, reduction).sizes),
       store(out, at::l1_loss(wide(self), wide(target), reduction)));
SIM_OP(aclnnL1LossBackward, (In grad, In self, In target, int64_t reduction, Out grad_input),
       loss_gradient(call, self, grad_input), const at::Tensor slope = (wide(self) - target).sgn();
       store_gradient(grad_input, slope* grad / divisor(reduction, slope)));
SIM_OP(aclnnSmoothL1Loss, (In self, In target, int64_t reduction, float beta, Out out), loss(call, reduction),
       store(out, at::smooth_l1_loss(wide(self), wide(target), reduction, beta)));
SIM_OP(aclnnSmoothL1LossBackward, (In grad, In self, In target, int64_t reduction, float beta, Out grad_input),
       loss_gradient(call, self, grad_input),
       store_gradient(grad_input, at::smooth_l1_loss_backward(wide(grad), wide(self), wide(target), reduction, beta)));
SIM_OP(aclnnSoftMarginLoss, (In self, In target, int64_t reduction, Out out), loss(call, reduction),
       store(out, at::soft_margin_loss(wide(self), wide(target), reduction)));
SIM_OP(aclnnSoftMarginLossBackward, (In grad, In self, In target, int64_t reduction, Out grad_input),
       loss_gradient(call, self, grad_input),
       store_gradient(grad_input, at::soft_margin_loss_backward(wide(grad), wide(self), wide(target), reduction)));
SIM_OP(aclnnBinaryCrossEntropy, (In self, In target, OptionalIn weight, int64_t reduction, Out out),
       loss(call, reduction), store(out, at::binary_cross_entropy(wide(self), wide(target), wide(weight), reduction)));
SIM_OP(aclnnBinaryCrossEntropyBackward,
       (In grad, In self, In target, OptionalIn weight, int64_t reduction, Out grad_input),
       loss_gradient(call, self, grad_input),
       store_gradient(grad_input, at::binary_cross_entropy_backward(wide(grad), wide(self), wide(target), wide(weight),
                                                                    reduction)));
SIM_OP(aclnnBinaryCrossEntropyWithLogits,
       (In self, In target, OptionalIn weight, OptionalIn pos_weight, int64_t reduction, Out out),
       loss(call, reduction),
       store(out, at::binary_cross_entropy_with_logits(wide(self), wide(target), wide(weight), wide(pos_weight),
                                                       reduction)));
SIM_OP(aclnnBinaryCrossEntropyWithLogitsBackward,
       (In grad, In self, In target, OptionalIn weight, OptionalIn pos_weight, int64_t reduction, Out grad_input),
       loss_gradient(call, self, grad_input),
       logits_backward(grad, self, target, weight, pos_weight, reduction, grad_input));
SIM_OP(aclnnKlDiv, (In self, In target, int64_t reduction, bool log_target, Out out), loss(call, reduction),
       store(out, at::kl_div(wide(self), wide(target), reduction, log_target)));
SIM_OP(aclnnKlDivBackward, (In grad, In self, In target, int64_t reduction, bool log_target, Out grad_input),
       loss_gradient(call, self, grad_input),
       const at::Tensor slope =
           -(log_target ? wide(target).exp() : wide(target)).expand(at::infer_size(self.sizes(), target.sizes()));
       store_gradient(grad_input, slope* grad / divisor(reduction, slope)));
SIM_OP(aclnnKlDivTargetBackward, (In grad, In self, In target, int64_t reduction, bool log_target, Out grad_target),
       loss_gradient(call, target, grad_target),
       kl_div_target_backward(grad, self, wide(target), reduction, log_target, grad_target));
SIM_OP(aclnnMultilabelMarginLoss, (In self, Index target, int64_t reduction, Out out, Out is_target),
       multilabel_results(call, self, target, reduction),
       store({out, is_target}, at::multilabel_margin_loss_forward(wide(self), target.to(at::kLong), reduction)));

SIM_OP(aclnnNLLLoss, (In self, In target, OptionalIn weight, int64_t reduction, int64_t ignore, Out out, Out total),
       nll_results(call, self, 2, target, weight, reduction),
       store({out, total}, at::nll_loss_forward(wide(self), target.to(at::kLong), wide(weight), reduction, ignore)));
SIM_OP(aclnnNLLLossBackward,
       (In grad, In self, In target, OptionalIn weight, int64_t reduction, int64_t ignore, In total, Out grad_input),
       nll_gradient(call, grad, self, 2, target, weight, reduction, total), contiguously(grad_input, [&](Out dense) {
         at::nll_loss_backward_out(dense, grad, self, target.to(at::kLong), weight, reduction, ignore, total);
       }));
SIM_OP(aclnnNLLLoss2d, (In self, In target, OptionalIn weight, int64_t reduction, int64_t ignore, Out out, Out total),
       nll_results(call, self, 4, target, weight, reduction),
       store({out, total}, at::nll_loss2d_forward(wide(self), target.to(at::kLong), wide(weight), reduction, ignore)));
SIM_OP(aclnnNLLLoss2dBackward,
       (In grad, In self, In target, OptionalIn weight, int64_t reduction, int64_t ignore, In total, Out grad_input),
       nll_gradient(call, grad, self, 4, target, weight, reduction, total),
       store(grad_input, at::nll_loss2d_backward(wide(grad), wide(self), target.to(at::kLong), wide(weight), reduction,
                                                 ignore, wide(total))));

SIM_OP(aclnnCtcLoss,
       (In self, Index targets, Ints lengths, Ints target_lengths, int64_t blank, bool zero_infinity, Out out,
        Out alpha),
       ctc_results(call, self, targets, lengths, target_lengths, blank, alpha),
       ctc(self, targets, lengths, target_lengths, blank, zero_infinity, out, alpha));
SIM_OP(aclnnCtcLossBackward,
       (In grad, In self, Index targets, Ints lengths, Ints target_lengths, In output, In alpha, int64_t blank,
        bool zero_infinity, Out grad_input),
       ctc_gradient(call, grad, self, output, alpha,
                    ctc_results(call, self, targets, lengths, target_lengths, blank, alpha)),
       store(grad_input, at::_ctc_loss_backward(wide(grad), wide(self), classes(targets, target_lengths, self), lengths,
                                                target_lengths, wide(output), wide(alpha), blank, zero_infinity)));

}  // namespace npusim
