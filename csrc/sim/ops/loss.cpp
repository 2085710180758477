// Losses. A reduction is ATen's number: 0 none, 1 mean, 2 sum.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

int64_t divisor(int64_t reduction, In unreduced) {
  return reduction == at::Reduction::Mean ? unreduced.numel() : 1;
}

void nll_rule(In x, In target) {
  TORCH_CHECK(x.dim() == 1 ? target.numel() == 1 : x.dim() == 2 && target.dim() == 1 && target.size(0) == x.size(0),
              "an input of shape ", x.sizes(), " does not go with a target of shape ", target.sizes());
}

void kl_div_target_backward(In dy, In x, In target, int64_t reduction, bool log_target, Out dtarget) {
  const at::Tensor slope =
      log_target ? target.exp() * (target - x + 1) : (target.log() - x + 1).masked_fill_(target == 0, 0);
  store(dtarget, at::sum_to(slope * dy / divisor(reduction, slope), dtarget.sizes()));
}

}  // namespace

// clang-format off
SIM_OP(aclnnMseLoss, any_shape, [](In x, In target, int64_t reduction, Out y) {
  store(y, at::mse_loss(wide(x), wide(target), reduction));
});
SIM_OP(aclnnMseLossBackward, any_shape, [](In dy, In x, In target, int64_t reduction, Out dx) {
  store(dx, at::mse_loss_backward(wide(dy), wide(x), wide(target), reduction));
});
SIM_OP(aclnnL1Loss, any_shape, [](In x, In target, int64_t reduction, Out y) {
  store(y, at::l1_loss(x, target, reduction));
});
SIM_OP(aclnnL1LossBackward, any_shape, [](In dy, In x, In target, int64_t reduction, Out dx) {
  store(dx, (x - target).sgn() * dy / divisor(reduction, dx));
});
SIM_OP(aclnnSmoothL1Loss, any_shape, [](In x, In target, int64_t reduction, float beta, Out y) {
  store(y, at::smooth_l1_loss(wide(x), wide(target), reduction, beta));
});
SIM_OP(aclnnSmoothL1LossBackward, any_shape, [](In dy, In x, In target, int64_t reduction, float beta, Out dx) {
  store(dx, at::smooth_l1_loss_backward(wide(dy), wide(x), wide(target), reduction, beta));
});
SIM_OP(aclnnSoftMarginLoss, any_shape, [](In x, In target, int64_t reduction, Out y) {
  store(y, at::soft_margin_loss(x, target, reduction));
});
SIM_OP(aclnnSoftMarginLossBackward, any_shape, [](In dy, In x, In target, int64_t reduction, Out dx) {
  store(dx, at::soft_margin_loss_backward(dy, x, target, reduction));
});
SIM_OP(aclnnBinaryCrossEntropy, any_shape, [](In x, In target, OptionalIn weight, int64_t reduction, Out y) {
  store(y, at::binary_cross_entropy(wide(x), wide(target), wide(weight), reduction));
});
SIM_OP(aclnnBinaryCrossEntropyBackward, any_shape,
       [](In dy, In x, In target, OptionalIn weight, int64_t reduction, Out dx) {
  store(dx, at::binary_cross_entropy_backward(wide(dy), wide(x), wide(target), wide(weight), reduction));
});
SIM_OP(aclnnBinaryCrossEntropyWithLogits, any_shape,
       [](In x, In target, OptionalIn weight, OptionalIn positive, int64_t reduction, Out y) {
  store(y, at::binary_cross_entropy_with_logits(wide(x), wide(target), weight, positive, reduction));
});
SIM_OP(aclnnBinaryCrossEntropyWithLogitsBackward, any_shape,
       [](In dy, In x, In target, OptionalIn weight, OptionalIn positive, int64_t reduction, Out dx) {
  const at::Tensor pull = positive.defined() ? target * positive : target;
  const at::Tensor slope = ((pull + 1 - target) * wide(x).sigmoid() - pull) * dy;
  store(dx, (weight.defined() ? slope * weight : slope) / divisor(reduction, x));
});
SIM_OP(aclnnKlDiv, any_shape, [](In x, In target, int64_t reduction, bool log_target, Out y) {
  store(y, at::kl_div(x, target, reduction, log_target));
});
SIM_OP(aclnnKlDivBackward, any_shape, [](In dy, In, In target, int64_t reduction, bool log_target, Out dx) {
  dx.copy_(-(log_target ? target.exp() : target) * dy / divisor(reduction, dx));
});
SIM_OP(aclnnKlDivTargetBackward, any_shape, kl_div_target_backward);
SIM_OP(aclnnMultilabelMarginLoss, any_shape, [](In x, In target, int64_t reduction, Out y, Out is_target) {
  store({y, is_target}, at::multilabel_margin_loss_forward(wide(x), target.to(at::kLong), reduction));
});

SIM_OP(aclnnNLLLoss, nll_rule,
       [](In x, In target, OptionalIn weight, int64_t reduction, int64_t ignore, Out y, Out total) {
  store({y, total}, at::nll_loss_forward(wide(x), target.to(at::kLong), wide(weight), reduction, ignore));
});
SIM_OP(aclnnNLLLossBackward, any_shape,
       [](In dy, In x, In target, OptionalIn weight, int64_t reduction, int64_t ignore, In total, Out dx) {
  contiguously(dx, [&](Out out) {
    at::nll_loss_backward_out(out, dy, x, target.to(at::kLong), weight, reduction, ignore, total);
  });
});
SIM_OP(aclnnNLLLoss2d, any_shape,
       [](In x, In target, OptionalIn weight, int64_t reduction, int64_t ignore, Out y, Out total) {
  store({y, total}, at::nll_loss2d_forward(wide(x), target.to(at::kLong), wide(weight), reduction, ignore));
});
SIM_OP(aclnnNLLLoss2dBackward, any_shape,
       [](In dy, In x, In target, OptionalIn weight, int64_t reduction, int64_t ignore, In total, Out dx) {
  store(dx, at::nll_loss2d_backward(wide(dy), wide(x), target.to(at::kLong), wide(weight), reduction, ignore,
                                    wide(total)));
});

SIM_OP(aclnnCtcLoss, any_shape,
       [](In x, In targets, Ints lengths, Ints target_lengths, int64_t blank, bool zero_infinity, Out y, Out alpha) {
  const auto [loss, log_alpha] = at::_ctc_loss(x, targets, lengths, target_lengths, blank, zero_infinity);
  store(y, loss);
  store(alpha.fill_(-INFINITY).slice(2, 0, log_alpha.size(2)), log_alpha);
});
SIM_OP(aclnnCtcLossBackward, any_shape,
       [](In dy, In x, In targets, Ints lengths, Ints target_lengths, In y, In alpha, int64_t blank,
          bool zero_infinity, Out dx) {
  store(dx, at::_ctc_loss_backward(dy, x, targets, lengths, target_lengths, y, alpha, blank, zero_infinity));
});
// clang-format on

}  // namespace npusim
