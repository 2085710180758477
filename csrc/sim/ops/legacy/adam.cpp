// The legacy Adam steps.
#include "sim/ops/legacy/define.h"

namespace npusim {
namespace {

Results adam_results(Call& call, In parameter, In grad, In max_v = {}) {
  for (In other : {grad, max_v}) expect_shape(call, other, parameter.sizes());
  return several(parameter, parameter, parameter);
}

// Updates the two moments, and gives them in float32.
std::pair<at::Tensor, at::Tensor> advance(In m, In v, In grad, double beta1, double beta2) {
  const std::pair moments(wide(m).lerp(grad, 1 - beta1), wide(v).lerp(grad.square(), 1 - beta2));
  store({m, v}, std::tuple(moments.first, moments.second));
  return moments;
}

// Its powers of the betas are those of this step.
void adam_step(In parameter, In m, In v, double power1, double power2, double lr, double beta1, double beta2,
               double eps, In grad, bool nesterov) {
  const auto [mean, square] = advance(m, v, wide(grad), beta1, beta2);
  const at::Tensor direction = nesterov ? mean.lerp(wide(grad), 1 - beta1) : mean;
  const double size = lr * std::sqrt(1 - power2) / (1 - power1);
  store(parameter, wide(parameter) - direction / (square.sqrt() + eps) * size);
}

SIM_UNLISTED_OP(ApplyAdamD,
                (InOut parameter, InOut m, InOut v, double power1, double power2, double lr, double beta1, double beta2,
                 double eps, In grad, bool nesterov),
                adam_results(call, parameter, grad),
                adam_step(parameter, m, v, power1, power2, lr, beta1, beta2, eps, grad, nesterov));

// Its powers are those of the step before. It reads the running maximum, if there is one, and does not update it.
void adamw_step(In parameter, In m, In v, double power1, double power2, double lr, double decay, double beta1,
                double beta2, double eps, In grad, In max_v, bool maximize) {
  const auto [mean, square] = advance(m, v, maximize ? -wide(grad) : wide(grad), beta1, beta2);
  const at::Tensor peak = max_v.defined() ? at::maximum(square, max_v) : square;
  const at::Tensor spread = (peak / (1 - power2 * beta2)).sqrt();
  store(parameter, wide(parameter) * (1 - lr * decay) - mean / (spread + eps) * (lr / (1 - power1 * beta1)));
}

SIM_UNLISTED_OP(ApplyAdamW,
                (InOut parameter, InOut m, InOut v, double power1, double power2, double lr, double decay, double beta1,
                 double beta2, double eps, In grad, OptionalIn max_v, bool maximize),
                adam_results(call, parameter, grad, max_v),
                adamw_step(parameter, m, v, power1, power2, lr, decay, beta1, beta2, eps, grad, max_v, maximize));

void expect_in_place(const LegacyCall& c) {
  for (size_t i = 0; i < 3; ++i)
    TORCH_CHECK(c.out.at(i).const_data_ptr() == c.in[i].const_data_ptr(),
                note_gap("outputs that are not the first three inputs are not simulated"));
}

void adam(LegacyCall& c) {
  expect_in_place(c);
  const auto n = [&](size_t i) { return c.constant(i).item<double>(); };
  c.launch<InOut, InOut, InOut, double, double, double, double, double, double, In, bool>(
      kApplyAdamD, c.in[0], c.in[1], c.in[2], n(3), n(4), n(5), n(6), n(7), n(8), c.in[9],
      c.attribute("use_nesterov", 0));
}

void adamw(LegacyCall& c) {
  expect_in_place(c);
  const bool amsgrad = c.attribute("amsgrad", 0);
  TORCH_CHECK(!amsgrad || c.in[11].defined(), "amsgrad needs the running maximum");
  const auto n = [&](size_t i) { return c.constant(i).item<double>(); };
  c.launch<InOut, InOut, InOut, double, double, double, double, double, double, double, In, OptionalIn, bool>(
      kApplyAdamW, c.in[0], c.in[1], c.in[2], n(3), n(4), n(5), n(6), n(7), n(8), n(9), c.in[10],
      amsgrad ? c.in[11] : at::Tensor(), c.attribute("maximize", 0));
}

SIM_LEGACY(ApplyAdamD, 10, adam(c));
SIM_LEGACY(ApplyAdamW, 12, adamw(c));

}  // namespace
}  // namespace npusim
