#include "generated/training.h"

#include "ops/kernels/foreach.h"

namespace npu::kernels {
namespace {

// Whether a step is to be taken. If so, the gradients are unscaled. The operators have no flag for skipping, so this
// waits for the answer.
bool prepare_step(at::TensorList parameters, at::TensorList grads, OptionalTensor scale, OptionalTensor found_inf) {
  TORCH_CHECK(parameters.size() == grads.size(), "there must be one gradient for each parameter");
  if (parameters.empty() || (is_given(found_inf) && found_inf->is_nonzero())) return false;
  if (is_given(scale)) {
    for (const Tensor& grad : grads) grad.div_(scale->reshape({}));
  }
  return true;
}

// The operator takes its hyperparameters as C floats. A beta near 1 then keeps few digits of 1 - beta, or none.
bool keeps_complement(double beta) {
  return std::abs(static_cast<float>(beta) - beta) <= 1e-4 * (1 - beta);
}

// One parameter's step of AdamW, with the hyperparameters as doubles. `peak` is defined only for AMSGrad.
void compose_adamw(const Tensor& parameter, const Tensor& grad, const Tensor& average, const Tensor& square,
                   const Tensor& peak, double step, double lr, double beta1, double beta2, double decay, double eps) {
  const Tensor first = widened(average).lerp_(grad, 1 - beta1);
  Tensor second = widened(square).mul_(beta2).addcmul_(grad, grad, 1 - beta2);
  average.copy_(first);
  square.copy_(second);
  if (peak.defined()) peak.copy_(second = at::maximum(widened(peak), second));
  const Tensor divisor = second.sqrt().div_(std::sqrt(1 - std::pow(beta2, step))).add_(eps);
  parameter.copy_(widened(parameter).mul_(1 - lr * decay).addcdiv_(first, divisor, -lr / (1 - std::pow(beta1, step))));
}

// Once a gradient or a parameter has changed, the CPU can no longer start over.
template <class Step>
void without_fallback(bool changed, Step&& step) {
  try {
    step();
  } catch (const LaunchError& error) {
    throw LaunchError(error.msg(), error.refused() && !changed);
  }
}

}  // namespace

void amp_foreach_non_finite_check_and_unscale_(at::TensorList self, Tensor& found_inf, const Tensor& inv_scale) {
  const auto launch = [&](size_t i, size_t n) {
    NPU_LAUNCH(aclnnForeachNonFiniteCheckAndUnscale, Out(self.slice(i, n)), Out(found_inf), inv_scale);
  };
  if (!in_chunks(self.size(), launch)) refuse("the runtime refused aclnnForeachNonFiniteCheckAndUnscale");
}

void fused_adamw_(at::TensorList self, at::TensorList grads, at::TensorList exp_avgs, at::TensorList exp_avg_sqs,
                  at::TensorList max_exp_avg_sqs, at::TensorList state_steps, double lr, double beta1, double beta2,
                  double weight_decay, double eps, bool amsgrad, bool maximize, OptionalTensor grad_scale,
                  OptionalTensor found_inf) {
  if (!prepare_step(self, grads, grad_scale, found_inf)) return;
  for (size_t i = 0; i < self.size(); ++i) {
    if (self[i].dtype() == at::kDouble || !keeps_complement(beta1) || !keeps_complement(beta2)) {
      compose_adamw(self[i], widened(maximize ? -grads[i] : grads[i]), exp_avgs.at(i), exp_avg_sqs.at(i),
                    amsgrad ? max_exp_avg_sqs.at(i) : Tensor(), state_steps.at(i).item<double>(), lr, beta1, beta2,
                    weight_decay, eps);
      continue;
    }
    without_fallback(i > 0 || is_given(grad_scale), [&] {
      NPU_LAUNCH(aclnnApplyAdamWV2, Out(self[i]), Out(exp_avgs.at(i)), Out(exp_avg_sqs.at(i)),
                 Out(amsgrad ? max_exp_avg_sqs.at(i) : Tensor()), grads[i], state_steps.at(i).to(self[i].device()) - 1,
                 static_cast<float>(lr), static_cast<float>(beta1), static_cast<float>(beta2),
                 static_cast<float>(weight_decay), static_cast<float>(eps), amsgrad, maximize);
    });
  }
}

// Adam is AdamW with the decay moved into the gradient.
void fused_adam_(at::TensorList self, at::TensorList grads, at::TensorList exp_avgs, at::TensorList exp_avg_sqs,
                 at::TensorList max_exp_avg_sqs, at::TensorList state_steps, double lr, double beta1, double beta2,
                 double weight_decay, double eps, bool amsgrad, bool maximize, OptionalTensor grad_scale,
                 OptionalTensor found_inf) {
  if (!prepare_step(self, grads, grad_scale, found_inf)) return;
  const auto decayed =
      weight_decay == 0 ? grads.vec() : at::_foreach_add(grads, self, maximize ? -weight_decay : weight_decay);
  at::_fused_adamw_(self, decayed, exp_avgs, exp_avg_sqs, max_exp_avg_sqs, state_steps, lr, beta1, beta2, 0, eps,
                    amsgrad, maximize);
}

void fused_sgd_(at::TensorList self, at::TensorList grads, at::TensorList momentum_buffer_list, double weight_decay,
                double momentum, double lr, double dampening, bool nesterov, bool maximize, bool is_first_step,
                OptionalTensor grad_scale, OptionalTensor found_inf) {
  if (!prepare_step(self, grads, std::nullopt, found_inf)) return;
  if (self[0].dtype() == at::kDouble) refuse("the operator takes its hyperparameters as float32");
  NPU_LAUNCH(aclnnFusedSgd, Out(self), Out(grads), Out(momentum_buffer_list), grad_scale,
             static_cast<float>(weight_decay), static_cast<float>(momentum), static_cast<float>(lr),
             static_cast<float>(dampening), nesterov, maximize, is_first_step);
}

}  // namespace npu::kernels
