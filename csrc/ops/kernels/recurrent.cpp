// aclnn has no GRU cell. The workspace holds the reset, update and new gates, the old state, and the hidden part of the
// new gate.
#include "generated/recurrent.h"

namespace npu::kernels {

std::tuple<Tensor, Tensor> thnn_fused_gru_cell(const Tensor& input_gates, const Tensor& hidden_gates, const Tensor& hx,
                                               OptionalTensor input_bias, OptionalTensor hidden_bias) {
  const auto from_input = (is_given(input_bias) ? input_gates + *input_bias : input_gates).chunk(3, 1);
  const auto from_state = (is_given(hidden_bias) ? hidden_gates + *hidden_bias : hidden_gates).chunk(3, 1);
  const Tensor reset = (from_input[0] + from_state[0]).sigmoid_();
  const Tensor update = (from_input[1] + from_state[1]).sigmoid_();
  const Tensor candidate = from_input[2].addcmul(reset, from_state[2]).tanh_();
  return {candidate.addcmul(update, hx - candidate), at::cat({reset, update, candidate, hx, from_state[2]}, 1)};
}

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> thnn_fused_gru_cell_backward(const Tensor& grad_hy,
                                                                                const Tensor& workspace,
                                                                                bool has_bias) {
  const auto saved = workspace.chunk(5, 1);
  const Tensor &reset = saved[0], &update = saved[1], &candidate = saved[2], &hx = saved[3], &from_state = saved[4];
  const Tensor grad_candidate = at::tanh_backward(grad_hy * (1 - update), candidate);
  const Tensor grad_update = at::sigmoid_backward(grad_hy * (hx - candidate), update);
  const Tensor grad_reset = at::sigmoid_backward(grad_candidate * from_state, reset);
  const Tensor grad_input = at::cat({grad_reset, grad_update, grad_candidate}, 1);
  const Tensor grad_hidden = at::cat({grad_reset, grad_update, grad_candidate * reset}, 1);
  return {grad_input, grad_hidden, grad_hy * update, has_bias ? grad_input.sum(0) : Tensor(),
          has_bias ? grad_hidden.sum(0) : Tensor()};
}

}  // namespace npu::kernels
