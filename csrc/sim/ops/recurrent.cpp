// The LSTM cell, which ATen has for CUDA alone. Gates come in the order input, forget, cell, output.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

void cell_rule(In input_gates, In hidden_gates, In c) {
  TORCH_CHECK(c.dim() == 2, "the cell state must be 2-D");
  expect_shape(input_gates, {c.size(0), 4 * c.size(1)});
  expect_shape(hidden_gates, input_gates.sizes());
}

void cell(In input_gates, In hidden_gates, In c, OptionalIn input_bias, OptionalIn hidden_bias, Out next_h, Out next_c,
          Out activated) {
  const at::Tensor gates = wide(input_gates) + hidden_gates;
  for (In bias : {input_bias, hidden_bias}) {
    if (bias.defined()) gates.add_(bias);
  }
  const auto gate = gates.chunk(4, 1);
  const at::Tensor state = gate[1].sigmoid_() * c + gate[0].sigmoid_() * gate[2].tanh_();
  store({next_h, next_c}, std::tuple(gate[3].sigmoid_() * state.tanh(), state));
  store(activated, gates);
}

void cell_backward(OptionalIn dh, OptionalIn dc, In c, In next_c, In activated, bool, Out dgates, Out dprevious,
                   OptionalOut dbias) {
  const auto gate = wide(activated).chunk(4, 1);
  const at::Tensor squashed = wide(next_c).tanh();
  const at::Tensor from_h = dh.defined() ? wide(dh) : at::zeros_like(squashed);
  const at::Tensor dstate = at::tanh_backward(from_h * gate[3], squashed);
  if (dc.defined()) dstate.add_(dc);
  const at::Tensor grads =
      at::cat({at::sigmoid_backward(dstate * gate[2], gate[0]), at::sigmoid_backward(dstate * c, gate[1]),
               at::tanh_backward(dstate * gate[0], gate[2]), at::sigmoid_backward(from_h * squashed, gate[3])},
              1);
  store({dgates, dprevious, dbias}, std::tuple(grads, dstate * gate[1], grads.sum(0)));
}

}  // namespace

SIM_OP(aclnnThnnFusedLstmCell, cell_rule, cell);
SIM_OP(aclnnThnnFusedLstmCellBackward, any_shape, cell_backward);

}  // namespace npusim
