# Losses.
mse_loss: return manual
mse_loss.out: write_cast(out, at::mse_loss(self, target, reduction))
mse_loss_backward: out = gradient_like(self, target); aclnnMseLossBackward(grad_output, self, target, reduction, out)
mse_loss_backward.grad_input: write_cast(grad_input, at::mse_loss_backward(grad_output, self, target, reduction))
smooth_l1_loss: return manual
smooth_l1_loss.out: write_cast(out, at::smooth_l1_loss(self, target, reduction, beta))
smooth_l1_loss_backward: manual
smooth_l1_loss_backward.grad_input:
  write_cast(grad_input, at::smooth_l1_loss_backward(grad_output, self, target, reduction, beta))
huber_loss: manual
huber_loss.out: write_cast(out, at::huber_loss(self, target, reduction, delta))
huber_loss_backward: manual
binary_cross_entropy:
  expect_same_dtype(self, {target});
  if (reduction == at::Reduction::None) out = at::empty_like(self); else out = shaped({}, self);
  aclnnBinaryCrossEntropy(self, target, weight, reduction, out)
binary_cross_entropy_backward:
  out = at::empty_like(self); aclnnBinaryCrossEntropyBackward(grad_output, self, target, weight, reduction, out)

nll_loss_forward: aclnnNLLLoss(self, target, class_weights(weight, self), reduction, ignore_index, out0, out1)
nll_loss_backward:
  aclnnNLLLossBackward(grad_output, self, target, class_weights(weight, self), reduction, ignore_index, total_weight, out)
nll_loss2d_forward:
  out0 = shaped(loss_shape(target.sizes(), reduction), self); out1 = shaped({}, self);
  aclnnNLLLoss2d(self, target, class_weights(weight, self), reduction, ignore_index, out0, out1)
nll_loss2d_backward:
  out = like(self);
  aclnnNLLLoss2dBackward(grad_output, self, target, class_weights(weight, self), reduction, ignore_index, total_weight, out)
multilabel_margin_loss_forward:
  out0 = shaped(loss_shape(self.sizes().slice(0, self.dim() == 2), reduction), self); out1 = shaped(target.sizes(), self);
  aclnnMultilabelMarginLoss(self, target, reduction, out0, out1)

_ctc_loss: manual
_ctc_loss.Tensor: return at::_ctc_loss(log_probs, targets, lengths(input_lengths), lengths(target_lengths), blank, zero_infinity)
_ctc_loss_backward: manual
_ctc_loss_backward.Tensor:
  return at::_ctc_loss_backward(grad, log_probs, targets, lengths(input_lengths), lengths(target_lengths),
  neg_log_likelihood, log_alpha, blank, zero_infinity)
