// Fused optimizers and loss scaling.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

// ATen's fused kernels walk their tensors' memory in step, so all need one layout and one dtype.
class Packed {
 public:
  std::vector<at::Tensor> operator()(at::TensorList tensors) {
    std::vector<at::Tensor> packed;
    for (In tensor : tensors) {
      if (tensor.defined()) packed.push_back(pairs_.emplace_back(tensor, wide(tensor).contiguous()).second);
    }
    return packed;
  }

  void write_back() const {
    for (const auto& [original, packed] : pairs_) {
      if (!original.is_same(packed)) original.copy_(packed);
    }
  }

 private:
  std::vector<std::pair<at::Tensor, at::Tensor>> pairs_;
};

void adamw_rule(In parameter, In m, In v, OptionalIn max_v, In grad, In step) {
  for (In state : {m, v, grad, max_v.defined() ? max_v : v}) expect_shape(state, parameter.sizes());
  TORCH_CHECK(step.numel() == 1, "the step must be one number");
}

// `step` counts the steps already taken.
void adamw(InOut parameter, InOut m, InOut v, OptionalInOut max_v, In grad, In step, float lr, float beta1, float beta2,
           float decay, float eps, bool amsgrad, bool maximize) {
  TORCH_CHECK(max_v.defined() || !amsgrad, "amsgrad needs the running maximum");
  Packed pack;
  at::_fused_adamw_(pack(parameter), {wide(grad).contiguous()}, pack(m), pack(v), pack(amsgrad ? max_v : at::Tensor()),
                    {step.to(at::kFloat) + 1}, lr, beta1, beta2, decay, eps, amsgrad, maximize);
  pack.write_back();
}

void sgd(InOuts parameters, InOuts grads, InOuts momenta, OptionalIn scale, float decay, float momentum, float lr,
         float dampening, bool nesterov, bool maximize, bool first_step) {
  Packed pack;
  at::_fused_sgd_(pack(parameters), pack(grads), pack(momenta), decay, momentum, lr, dampening, nesterov, maximize,
                  first_step, scale.defined() ? std::optional<at::Tensor>(scale) : std::nullopt);
  pack.write_back();
}

void update_scale(In scale, In tracker, In found_inf, double growth, double backoff, int64_t interval, Out new_scale,
                  Out new_tracker) {
  at::Tensor next = scale.clone(), count = tracker.clone();
  at::_amp_update_scale_(next, count, found_inf, growth, backoff, interval);
  store({new_scale, new_tracker}, std::tuple(next, count));
}

}  // namespace

SIM_OP(aclnnApplyAdamWV2, adamw_rule, adamw);
SIM_OP(aclnnFusedSgd, any_shape, sgd);
SIM_OP(aclnnAmpUpdateScale, reduces_all, update_scale);
SIM_OP(aclnnForeachNonFiniteCheckAndUnscale, any_shape, [](InOuts grads, InOut found_inf, In inverse_scale) {
  at::_amp_foreach_non_finite_check_and_unscale_(grads, found_inf, inverse_scale);
});

}  // namespace npusim
