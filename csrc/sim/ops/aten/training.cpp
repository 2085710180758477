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

// Where a job's peak is its optimizer's step, cards report this much more than the tensors take: see the baselines of
// Ascend/MindSpeed-LLM, in docs/training-stacks.md.
constexpr size_t kAdamwWorkspace = size_t{16} << 20;

Results adamw_results(Call& call, In parameter, In max_v, In grad, In step, bool amsgrad) {
  TORCH_CHECK(max_v.defined() || !amsgrad, "amsgrad needs the running maximum");
  expect_shape(call, grad, parameter.sizes());
  expect_numel(call, step, 1);
  call.require_workspace(kAdamwWorkspace);
  return several(parameter, parameter, parameter, if_wanted(amsgrad, parameter));
}

// With no momentum there are no buffers, and on the first step they are only written.
Results sgd_results(Call& call, Ins parameters, Ins momenta, In scale, bool first_step) {
  expect_numel(call, scale, 1);
  Results results;
  for (int lists = momenta.empty() ? 2 : 3; lists > 0; --lists) results.append(parameters.begin(), parameters.end());
  for (In momentum : first_step ? momenta : Ins()) call.leave_unread(momentum);
  return results;
}

Results scale_results(Call& call, In scale, In tracker, In found_inf) {
  for (In number : {scale, tracker, found_inf}) expect_numel(call, number, 1);
  return several(scale, tracker);
}

void update_scale(In scale, In tracker, In found_inf, double growth, double backoff, int64_t interval, Out new_scale,
                  Out new_tracker) {
  at::Tensor next = scale.clone(), count = tracker.clone();
  at::_amp_update_scale_(next, count, found_inf, growth, backoff, interval);
  store({new_scale, new_tracker}, std::tuple(next, count));
}

Results unscale_results(Call& call, In found_inf, In inverse_scale) {
  expect_numel(call, found_inf, 1);
  expect_numel(call, inverse_scale, 1);
  return as_given(call);
}

}  // namespace

// `step` counts the steps already taken.
SIM_OP(aclnnApplyAdamWV2,
       (InOut parameter, InOut m, InOut v, OptionalInOut max_v, In grad, In step, float lr, float beta1, float beta2,
        float decay, float eps, bool amsgrad, bool maximize),
       adamw_results(call, parameter, max_v, grad, step, amsgrad), Packed pack;
       at::_fused_adamw_(pack(parameter), {wide(grad).contiguous()}, pack(m), pack(v),
                         pack(amsgrad ? max_v : at::Tensor()), {step.to(at::kFloat) + 1}, lr, beta1, beta2, decay, eps,
                         amsgrad, maximize);
       pack.write_back());
SIM_OP(aclnnFusedSgd,
       (InOuts parameters, InOuts grads, InOuts momenta, OptionalIn scale, float decay, float momentum, float lr,
        float dampening, bool nesterov, bool maximize, bool first_step),
       sgd_results(call, parameters, momenta, scale, first_step), Packed pack;
       at::_fused_sgd_(pack(parameters), pack(grads), pack(momenta), decay, momentum, lr, dampening, nesterov, maximize,
                       first_step, scale.defined() ? std::optional<at::Tensor>(scale) : std::nullopt);
       pack.write_back());
SIM_OP(aclnnAmpUpdateScale,
       (In scale, In tracker, In found_inf, double growth, double backoff, int64_t interval, Out new_scale,
        Out new_tracker),
       scale_results(call, scale, tracker, found_inf),
       update_scale(scale, tracker, found_inf, growth, backoff, interval, new_scale, new_tracker));
SIM_OP(aclnnForeachNonFiniteCheckAndUnscale, (InOuts grads, InOut found_inf, In inverse_scale),
       unscale_results(call, found_inf, inverse_scale),
       at::_amp_foreach_non_finite_check_and_unscale_(grads, found_inf, inverse_scale));

}  // namespace npusim
