// The LSTM cell, which ATen has for CUDA alone. Gates come in the order input, forget, cell, output.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

Shape gate_sizes(Call& call, In c) {
  expect_rank(call, c, 2, 2);
  return {c.size(0), 4 * c.size(1)};
}

Results cell_results(Call& call, In input_gates, In hidden_gates, In c, In input_bias, In hidden_bias) {
  const Shape gates = gate_sizes(call, c);
  for (In given : {input_gates, hidden_gates}) expect_shape(call, given, gates);
  for (In bias : {input_bias, hidden_bias}) expect_shape(call, bias, gates[1]);
  return several(c, c, input_gates);
}

Results cell_gradients(Call& call, In dh, In dc, In c, In next_c, In activated) {
  expect_shape(call, activated, gate_sizes(call, c));
  for (In state : {dh, dc, next_c}) expect_shape(call, state, c.sizes());
  return several(activated, c, shaped(activated.size(1), c));
}

void cell(In input_gates, In hidden_gates, In c, In input_bias, In hidden_bias, Out next_h, Out next_c, Out activated) {
  const at::Tensor gates = wide(input_gates) + hidden_gates;
  for (In bias : {input_bias, hidden_bias}) {
    if (bias.defined()) gates.add_(bias);
  }
  const auto gate = gates.chunk(4, 1);
  const at::Tensor state = gate[1].sigmoid_() * c + gate[0].sigmoid_() * gate[2].tanh_();
  store({next_h, next_c}, std::tuple(gate[3].sigmoid_() * state.tanh(), state));
  store(activated, gates);
}

void cell_backward(In dh, In dc, In c, In next_c, In activated, Out dgates, Out dprevious, In dbias) {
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

SIM_OP(aclnnThnnFusedLstmCell,
       (In input_gates, In hidden_gates, In c, OptionalIn input_bias, OptionalIn hidden_bias, Out next_h, Out next_c,
        Out activated),
       cell_results(call, input_gates, hidden_gates, c, input_bias, hidden_bias),
       cell(input_gates, hidden_gates, c, input_bias, hidden_bias, next_h, next_c, activated));
SIM_OP(aclnnThnnFusedLstmCellBackward,
       (OptionalIn grad_h, OptionalIn grad_c, In c, In next_c, In activated, bool has_bias, Out grad_gates,
        Out grad_previous, OptionalOut grad_bias),
       cell_gradients(call, grad_h, grad_c, c, next_c, activated),
       cell_backward(grad_h, grad_c, c, next_c, activated, grad_gates, grad_previous, grad_bias));

}  // namespace npusim
