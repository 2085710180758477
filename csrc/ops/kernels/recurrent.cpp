// The CPU has no kernels for these cells, so there is nothing to fall back on: what the runtime lacks is composed.
#include "generated/recurrent.h"

namespace npu::kernels {
namespace {

Tensor biased(const Tensor& gates, OptionalTensor bias) {
  return is_given(bias) ? widened(gates) + *bias : widened(gates);
}

}  // namespace

// The workspace holds the input, forget, cell and output gates, activated.
std::tuple<Tensor, Tensor, Tensor> thnn_fused_lstm_cell(const Tensor& input_gates, const Tensor& hidden_gates,
                                                        const Tensor& cx, OptionalTensor input_bias,
                                                        OptionalTensor hidden_bias) {
  TORCH_CHECK(cx.dim() == 2 && input_gates.sizes().equals({cx.size(0), 4 * cx.size(1)}) &&
                  hidden_gates.sizes() == input_gates.sizes(),
              "gates of shapes ", input_gates.sizes(), " and ", hidden_gates.sizes(),
              " do not go with a cell state of shape ", cx.sizes());
  const Tensor hy = like(cx), cy = like(cx), workspace = like(input_gates);
  const auto launch = [&] {
    NPU_LAUNCH(aclnnThnnFusedLstmCell, input_gates, hidden_gates, cx, input_bias, hidden_bias, Out(hy), Out(cy),
               Out(workspace));
  };
  if (attempt(launch)) return {hy, cy, workspace};
  const Tensor gates = biased(input_gates, input_bias) + biased(hidden_gates, hidden_bias);
  const auto gate = gates.chunk(4, 1);
  const Tensor state = (gate[1].sigmoid_() * cx).addcmul_(gate[0].sigmoid_(), gate[2].tanh_());
  hy.copy_(gate[3].sigmoid_() * state.tanh());
  return {hy, cy.copy_(state), workspace.copy_(gates)};
}

std::tuple<Tensor, Tensor, Tensor> thnn_fused_lstm_cell_backward_impl(OptionalTensor grad_hy, OptionalTensor grad_cy,
                                                                      const Tensor& cx, const Tensor& cy,
                                                                      const Tensor& workspace, bool has_bias) {
  if (!is_given(grad_hy) && !is_given(grad_cy)) return {};
  const Tensor grad_gates = like(workspace), grad_cx = like(cx), grad_bias = shaped({workspace.size(1)}, workspace);
  const auto launch = [&] {
    NPU_LAUNCH(aclnnThnnFusedLstmCellBackward, grad_hy, grad_cy, cx, cy, workspace, has_bias, Out(grad_gates),
               Out(grad_cx), Out(grad_bias));
  };
  if (!attempt(launch)) {
    const auto gate = widened(workspace).chunk(4, 1);
    const Tensor squashed = widened(cy).tanh();
    const Tensor from_hy = is_given(grad_hy) ? widened(*grad_hy) : at::zeros_like(squashed);
    const Tensor grad_state = at::tanh_backward(from_hy * gate[3], squashed);
    if (is_given(grad_cy)) grad_state.add_(*grad_cy);
    const Tensor grads =
        at::cat({at::sigmoid_backward(grad_state * gate[2], gate[0]), at::sigmoid_backward(grad_state * cx, gate[1]),
                 at::tanh_backward(grad_state * gate[0], gate[2]), at::sigmoid_backward(from_hy * squashed, gate[3])},
                1);
    grad_gates.copy_(grads);
    grad_cx.copy_(grad_state * gate[1]);
    if (has_bias) grad_bias.copy_(grads.sum(0));
  }
  return {grad_gates, grad_cx, has_bias ? grad_bias : Tensor()};
}

// The workspace holds the reset, update and new gates, the old state, and the hidden part of the new gate.
std::tuple<Tensor, Tensor> thnn_fused_gru_cell(const Tensor& input_gates, const Tensor& hidden_gates, const Tensor& hx,
                                               OptionalTensor input_bias, OptionalTensor hidden_bias) {
  const auto from_input = biased(input_gates, input_bias).chunk(3, 1);
  const auto from_state = biased(hidden_gates, hidden_bias).chunk(3, 1);
  const Tensor reset = (from_input[0] + from_state[0]).sigmoid_();
  const Tensor update = (from_input[1] + from_state[1]).sigmoid_();
  const Tensor candidate = from_input[2].addcmul(reset, from_state[2]).tanh_();
  const at::ScalarType dtype = at::result_type(input_gates, hx);
  return {candidate.addcmul(update, hx - candidate).to(dtype),
          at::cat({reset, update, candidate, hx, from_state[2]}, 1).to(dtype)};
}

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> thnn_fused_gru_cell_backward(const Tensor& grad_hy,
                                                                                const Tensor& workspace,
                                                                                bool has_bias) {
  const auto saved = widened(workspace).chunk(5, 1);
  const Tensor &reset = saved[0], &update = saved[1], &candidate = saved[2], &hx = saved[3], &from_state = saved[4];
  const Tensor grad_candidate = at::tanh_backward(grad_hy * (1 - update), candidate);
  const Tensor grad_update = at::sigmoid_backward(grad_hy * (hx - candidate), update);
  const Tensor grad_reset = at::sigmoid_backward(grad_candidate * from_state, reset);
  const Tensor grad_input = at::cat({grad_reset, grad_update, grad_candidate}, 1);
  const Tensor grad_hidden = at::cat({grad_reset, grad_update, grad_candidate * reset}, 1);
  const auto rounded = [&](const Tensor& grad) { return grad.to(workspace.dtype()); };
  return {rounded(grad_input), rounded(grad_hidden), rounded(grad_hy * update),
          has_bias ? rounded(grad_input.sum(0)) : Tensor(), has_bias ? rounded(grad_hidden.sum(0)) : Tensor()};
}

}  // namespace npu::kernels
