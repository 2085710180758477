#include "ops/kernels/loss.h"

#include "generated/loss.h"

namespace npu::kernels {

namespace {

// The output of a loss that compares element with element. Unreduced, it is laid out as that of a pointwise op.
Tensor loss_like(const Tensor& self, const Tensor& target, int64_t reduction) {
  Tensor undefined;
  if (reduction == at::Reduction::None) return at::TensorIterator::binary_op(undefined, self, target).output();
  at::infer_size_dimvector(self.sizes(), target.sizes());
  return shaped({}, self, at::result_type(self, target));
}

Tensor reduce(const Tensor& losses, int64_t reduction) {
  if (reduction == at::Reduction::None) return losses;
  return reduction == at::Reduction::Mean ? losses.mean() : losses.sum();
}

// The gradient of `self`, from that of the reduced loss and the slope of each element's loss.
Tensor chain(const Tensor& grad, const Tensor& slopes, int64_t reduction, const Tensor& self) {
  const Tensor product = slopes * widened(grad);
  return like(product, self.scalar_type()).copy_(reduction == at::Reduction::Mean ? product / self.numel() : product);
}

Tensor difference(const Tensor& self, const Tensor& target) {
  const at::ScalarType dtype = at::result_type(self, target);
  TORCH_CHECK(at::isFloatingType(dtype), "this loss is not implemented for ", dtype);
  return widened(self.to(dtype)) - widened(target.to(dtype));
}

// A card's operators take the last dimension of alpha in whole blocks.
int64_t padded(int64_t states) {
  constexpr int64_t kBlock = 8;
  return (states + kBlock - 1) / kBlock * kBlock;
}

}  // namespace

Tensor gradient_like(const Tensor& self, const Tensor& target) {
  return shaped(at::infer_size_dimvector(self.sizes(), target.sizes()), self);
}

Tensor class_weights(OptionalTensor weight, const Tensor& self) {
  expect_same_dtype(self, {weight});
  return is_given(weight) ? *weight : shaped({self.size(self.dim() > 1)}, self).fill_(1);
}

std::vector<int64_t> lengths(const Tensor& tensor) {
  TORCH_CHECK(at::isIntegralType(tensor.scalar_type(), /*includeBool=*/false), "lengths must be integral");
  const Tensor host = tensor.to(at::kCPU, at::kLong).contiguous();
  return {host.const_data_ptr<int64_t>(), host.const_data_ptr<int64_t>() + host.numel()};
}

// The meta functions of these two make a reduced output at the unreduced size, so they are not used.
Tensor mse_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  const Tensor out = loss_like(self, target, reduction);
  NPU_LAUNCH(aclnnMseLoss, self, target, reduction, Out(out));
  return out;
}

Tensor smooth_l1_loss(const Tensor& self, const Tensor& target, int64_t reduction, double beta) {
  TORCH_CHECK(beta >= 0, "smooth_l1_loss does not support negative values for beta.");
  const Tensor out = loss_like(self, target, reduction);
  if (float_would_narrow(beta, out)) {
    const Tensor gap = difference(self, target).abs_();
    return out.copy_(reduce(at::where(gap < beta, gap * 0.5 * gap / beta, gap - 0.5 * beta), reduction));
  }
  NPU_LAUNCH(aclnnSmoothL1Loss, self, target, reduction, static_cast<float>(beta), Out(out));
  return out;
}

Tensor smooth_l1_loss_backward(const Tensor& grad_output, const Tensor& self, const Tensor& target, int64_t reduction,
                               double beta) {
  if (float_would_narrow(beta, self) || float_would_narrow(beta, target)) {
    return chain(grad_output, difference(self, target).div_(beta).clamp_(-1, 1), reduction, self);
  }
  const Tensor out = gradient_like(self, target);
  NPU_LAUNCH(aclnnSmoothL1LossBackward, grad_output, self, target, reduction, static_cast<float>(beta), Out(out));
  return out;
}

// This is delta times the smooth L1 loss, but that product would overflow or underflow where the loss does not.
Tensor huber_loss(const Tensor& self, const Tensor& target, int64_t reduction, double delta) {
  TORCH_CHECK(delta > 0, "huber_loss does not support non-positive values for delta.");
  const Tensor gap = difference(self, target).abs_();
  const Tensor loss = reduce(at::where(gap < delta, gap * 0.5 * gap, (gap - 0.5 * delta) * delta), reduction);
  const Tensor out = loss.sizes() == self.sizes() ? at::empty_like(self) : at::empty_like(loss, self.options());
  write_cast(out, loss);
  return out;
}

Tensor huber_loss_backward(const Tensor& grad_output, const Tensor& self, const Tensor& target, int64_t reduction,
                           double delta) {
  return chain(grad_output, difference(self, target).clamp_(-delta, delta), reduction, self);
}

std::tuple<Tensor, Tensor> ctc_loss(const Tensor& log_probs, const Tensor& targets, c10::IntArrayRef input_lengths,
                                    c10::IntArrayRef target_lengths, int64_t blank, bool zero_infinity) {
  TORCH_CHECK(log_probs.dim() == 3 && !target_lengths.empty(),
              "ctc_loss needs 3-D log_probs and a batch that is not empty");
  const Tensor loss = shaped({log_probs.size(1)}, log_probs);
  const int64_t states = 2 * std::ranges::max(target_lengths) + 1;
  const Tensor alpha = shaped({log_probs.size(1), log_probs.size(0), padded(states)}, log_probs);
  NPU_LAUNCH(aclnnCtcLoss, log_probs, targets.to(log_probs.device()), input_lengths, target_lengths, blank,
             zero_infinity, Out(loss), Out(alpha));
  return {loss, alpha.slice(2, 0, states).contiguous()};
}

Tensor ctc_loss_backward(const Tensor& grad, const Tensor& log_probs, const Tensor& targets,
                         c10::IntArrayRef input_lengths, c10::IntArrayRef target_lengths,
                         const Tensor& neg_log_likelihood, const Tensor& log_alpha, int64_t blank, bool zero_infinity) {
  const Tensor alpha = at::constant_pad_nd(log_alpha, {0, padded(log_alpha.size(2)) - log_alpha.size(2)}, -INFINITY);
  const Tensor out = like(log_probs);
  NPU_LAUNCH(aclnnCtcLossBackward, grad, log_probs, targets.to(log_probs.device()), input_lengths, target_lengths,
             neg_log_likelihood, alpha, blank, zero_infinity, Out(out));
  return out;
}

}  // namespace npu::kernels
