#include "ops/kernels/loss.h"

#include "generated/loss.h"

namespace npu::kernels {

Tensor loss_like(const Tensor& self, const Tensor& target, int64_t reduction) {
  const auto sizes = at::infer_size_dimvector(self.sizes(), target.sizes());
  return shaped(loss_shape(sizes, reduction), self, at::result_type(self, target));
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
  const Tensor out = loss_like(self, target, reduction);
  NPU_LAUNCH(aclnnSmoothL1Loss, self, target, reduction, static_cast<float>(beta), Out(out));
  return out;
}

std::tuple<Tensor, Tensor> ctc_loss(const Tensor& log_probs, const Tensor& targets, c10::IntArrayRef input_lengths,
                                    c10::IntArrayRef target_lengths, int64_t blank, bool zero_infinity) {
  TORCH_CHECK(log_probs.dim() == 3 && !target_lengths.empty(),
              "ctc_loss needs 3-D log_probs and a batch that is not empty");
  const Tensor loss = shaped({log_probs.size(1)}, log_probs);
  const Tensor alpha =
      shaped({log_probs.size(1), log_probs.size(0), 2 * std::ranges::max(target_lengths) + 1}, log_probs);
  NPU_LAUNCH(aclnnCtcLoss, log_probs, targets.to(log_probs.device()), input_lengths, target_lengths, blank,
             zero_infinity, Out(loss), Out(alpha));
  return {loss, alpha};
}

}  // namespace npu::kernels
