// One layer of an LSTM or a GRU, in one direction: what torch_npu's nn.LSTM and nn.GRU are made of. Sequences are
// [steps, batch, features], and the gates come in PyTorch's order.
#include "sim/ops/legacy/define.h"

namespace npusim {
namespace {

// The shape of the states of all steps. A state of one step has the shape of the last two sizes.
Shape sequence_sizes(Call& call, In x, In weight, int64_t gates, std::initializer_list<at::Tensor> states) {
  expect_rank(call, x, 3, 3);
  expect_rank(call, weight, 2, 2);
  const Shape sizes{x.size(0), x.size(1), weight.size(1) / gates};
  for (In state : states) expect_shape(call, state, Ints(sizes).slice(1));
  return sizes;
}

Results all_shaped(Ints sizes, size_t count) {
  Results results;
  results.assign(count, fractional(sizes));
  return results;
}

Shape lstm_sizes(Call& call, In x, In weight, In mask, std::initializer_list<at::Tensor> states) {
  const Shape sizes = sequence_sizes(call, x, weight, 4, states);
  expect_shape(call, weight, {x.size(2) + sizes[2], 4 * sizes[2]});
  expect_shape(call, mask, sizes);
  return sizes;
}

Results lstm_results(Call& call, In x, In weight, In bias, In mask, In h0, In c0) {
  expect_shape(call, bias, {weight.size(-1)});
  return all_shaped(lstm_sizes(call, x, weight, mask, {h0, c0}), 8);
}

Results lstm_gradients(Call& call, In x, In weight, In mask, In h0, In c0, In dy, In dh, In dc) {
  expect_shape(call, dy, lstm_sizes(call, x, weight, mask, {h0, c0, dh, dc}));
  return several(weight, fractional({weight.size(1)}), x, h0, c0);
}

// Where the mask is 0 the sequence has ended: its state stands still, and its output is 0.
void lstm_forward(In x, In weight, In bias, In mask, In h0, In c0, bool reverses, Out y, Out hs, Out cs, Out in_gates,
                  Out candidates, Out forget_gates, Out out_gates, Out tanh_cs) {
  const at::Tensor w = wide(weight);
  at::Tensor h = wide(h0);
  at::Tensor c = wide(c0);
  for (int64_t step = 0; step < x.size(0); ++step) {
    const int64_t t = reverses ? x.size(0) - 1 - step : step;
    const auto sums = at::addmm(wide(bias), at::cat({wide(x[t]), h}, 1), w).chunk(4, 1);
    const at::Tensor i = sums[0].sigmoid(), f = sums[1].sigmoid(), j = sums[2].tanh(), o = sums[3].sigmoid();
    const at::Tensor live = mask.defined() ? mask[t] != 0 : at::ones_like(h, at::kBool);
    c = at::where(live, f * c + i * j, c);
    h = at::where(live, o * c.tanh(), h);
    store({y[t], hs[t], cs[t], in_gates[t], candidates[t], forget_gates[t], out_gates[t], tanh_cs[t]},
          std::tuple(h * live, h, c, i, j, f, o, c.tanh()));
  }
}

SIM_UNLISTED_OP(DynamicRNN,
                (In x, In weight, In bias, OptionalIn mask, In h0, In c0, bool reverses, Out y, Out hs, Out cs,
                 Out in_gates, Out candidates, Out forget_gates, Out out_gates, Out tanh_cs),
                lstm_results(call, x, weight, bias, mask, h0, c0),
                lstm_forward(x, weight, bias, mask, h0, c0, reverses, y, hs, cs, in_gates, candidates, forget_gates,
                             out_gates, tanh_cs));

// dh and dc are the gradients of the states at the last position, in either direction.
void lstm_backward(In x, In weight, In h0, In c0, In hs, In cs, In dy, In dh, In dc, In in_gates, In candidates,
                   In forget_gates, In out_gates, In tanh_cs, In mask, bool reverses, Out dweight, Out dbias, Out dx,
                   Out dh0, Out dc0) {
  const at::Tensor w = wide(weight);
  const int64_t last = x.size(0) - 1;
  at::Tensor dw = at::zeros_like(w);
  at::Tensor db = w.new_zeros({w.size(1)});
  at::Tensor to_h = w.new_zeros(h0.sizes());
  at::Tensor to_c = w.new_zeros(c0.sizes());
  for (int64_t step = last; step >= 0; --step) {
    const int64_t t = reverses ? last - step : step;
    const int64_t before = reverses ? t + 1 : t - 1;
    if (t == last) {
      to_h += dh;
      to_c += dc;
    }
    const at::Tensor i = wide(in_gates[t]), j = wide(candidates[t]), f = wide(forget_gates[t]), o = wide(out_gates[t]);
    const at::Tensor h_before = step ? hs[before] : h0;
    const at::Tensor c_before = step ? cs[before] : c0;
    const at::Tensor live = mask.defined() ? mask[t] != 0 : at::ones_like(i, at::kBool);
    const at::Tensor of_h = (to_h + dy[t]) * live;
    const at::Tensor of_c = to_c * live + at::tanh_backward(of_h * o, wide(tanh_cs[t]));
    const at::Tensor sums = at::cat({at::sigmoid_backward(of_c * j, i), at::sigmoid_backward(of_c * c_before, f),
                                     at::tanh_backward(of_c * i, j), at::sigmoid_backward(of_h * tanh_cs[t], o)},
                                    1);
    dw.addmm_(wide(at::cat({x[t], h_before}, 1)).t(), sums);
    db += sums.sum(0);

    const auto inputs = sums.mm(w.t()).split_with_sizes({x.size(2), h0.size(1)}, 1);
    store(dx[t], inputs[0]);
    to_h = at::where(live, inputs[1], to_h);
    to_c = at::where(live, of_c * f, to_c);
  }
  store({dweight, dbias, dh0, dc0}, std::tuple(dw, db, to_h, to_c));
}

SIM_UNLISTED_OP(DynamicRNNGrad,
                (In x, In weight, In h0, In c0, In hs, In cs, In dy, In dh, In dc, In in_gates, In candidates,
                 In forget_gates, In out_gates, In tanh_cs, OptionalIn mask, bool reverses, Out dweight, Out dbias,
                 Out dx, Out dh0, Out dc0),
                lstm_gradients(call, x, weight, mask, h0, c0, dy, dh, dc),
                lstm_backward(x, weight, h0, c0, hs, cs, dy, dh, dc, in_gates, candidates, forget_gates, out_gates,
                              tanh_cs, mask, reverses, dweight, dbias, dx, dh0, dc0));

Shape gru_sizes(Call& call, In x, In x_weight, In h_weight, std::initializer_list<at::Tensor> states) {
  const Shape sizes = sequence_sizes(call, x, h_weight, 3, states);
  expect_shape(call, x_weight, {x.size(2), 3 * sizes[2]});
  expect_shape(call, h_weight, {sizes[2], 3 * sizes[2]});
  return sizes;
}

Results gru_results(Call& call, In x, In x_weight, In h_weight, In x_bias, In h_bias, In h0) {
  for (In bias : {x_bias, h_bias}) expect_shape(call, bias, {x_weight.size(-1)});
  return all_shaped(gru_sizes(call, x, x_weight, h_weight, {h0}), 6);
}

Results gru_gradients(Call& call, In x, In x_weight, In h_weight, In h0, In dy, In dh) {
  expect_shape(call, dy, gru_sizes(call, x, x_weight, h_weight, {h0, dh}));
  return several(x_weight, h_weight, fractional({x_weight.size(1)}), fractional({x_weight.size(1)}), x, h0);
}

// The last output is the state's part of the candidate, before the reset gate.
void gru_forward(In x, In x_weight, In h_weight, In x_bias, In h_bias, In h0, Out y, Out hs, Out update_gates,
                 Out reset_gates, Out candidates, Out parts) {
  const at::Tensor all_of_x = wide(x).matmul(wide(x_weight)) + x_bias;
  const at::Tensor w = wide(h_weight);
  at::Tensor h = wide(h0);
  for (int64_t t = 0; t < x.size(0); ++t) {
    const auto of_x = all_of_x[t].chunk(3, 1);
    const auto of_h = at::addmm(wide(h_bias), h, w).chunk(3, 1);
    const at::Tensor r = (of_x[0] + of_h[0]).sigmoid();
    const at::Tensor z = (of_x[1] + of_h[1]).sigmoid();
    const at::Tensor n = (of_x[2] + r * of_h[2]).tanh();
    h = n.lerp(h, z);
    store({y[t], hs[t], update_gates[t], reset_gates[t], candidates[t], parts[t]}, std::tuple(h, h, z, r, n, of_h[2]));
  }
}

SIM_UNLISTED_OP(DynamicGRUV2,
                (In x, In x_weight, In h_weight, In x_bias, In h_bias, In h0, Out y, Out hs, Out update_gates,
                 Out reset_gates, Out candidates, Out parts),
                gru_results(call, x, x_weight, h_weight, x_bias, h_bias, h0),
                gru_forward(x, x_weight, h_weight, x_bias, h_bias, h0, y, hs, update_gates, reset_gates, candidates,
                            parts));

void gru_backward(In x, In x_weight, In h_weight, In h0, In hs, In dy, In dh, In update_gates, In reset_gates,
                  In candidates, In parts, Out dx_weight, Out dh_weight, Out dx_bias, Out dh_bias, Out dx, Out dh0) {
  const at::Tensor w = wide(h_weight);
  const at::Tensor before = wide(at::cat({h0.unsqueeze(0), hs.slice(0, 0, -1)}));
  const at::Tensor of_x = w.new_empty({x.size(0), x.size(1), w.size(1)});
  const at::Tensor of_h = at::empty_like(of_x);
  at::Tensor to_h = wide(dh);
  for (int64_t t = x.size(0) - 1; t >= 0; --t) {
    const at::Tensor z = wide(update_gates[t]), r = wide(reset_gates[t]), n = wide(candidates[t]);
    const at::Tensor total = to_h + dy[t];
    const at::Tensor dn = at::tanh_backward(total * (1 - z), n);
    const at::Tensor dr = at::sigmoid_backward(dn * parts[t], r);
    const at::Tensor dz = at::sigmoid_backward(total * (before[t] - n), z);
    store({of_x[t], of_h[t]}, std::tuple(at::cat({dr, dz, dn}, 1), at::cat({dr, dz, dn * r}, 1)));
    to_h = at::addmm(total * z, of_h[t], w.t());
  }

  const at::Tensor x_rows = of_x.flatten(0, 1), h_rows = of_h.flatten(0, 1);
  store({dx_weight, dx_bias}, std::tuple(wide(x).flatten(0, 1).t().mm(x_rows), x_rows.sum(0)));
  store({dh_weight, dh_bias}, std::tuple(before.flatten(0, 1).t().mm(h_rows), h_rows.sum(0)));
  store({dx, dh0}, std::tuple(of_x.matmul(wide(x_weight).t()), to_h));
}

SIM_UNLISTED_OP(DynamicGRUV2Grad,
                (In x, In x_weight, In h_weight, In h0, In hs, In dy, In dh, In update_gates, In reset_gates,
                 In candidates, In parts, Out dx_weight, Out dh_weight, Out dx_bias, Out dh_bias, Out dx, Out dh0),
                gru_gradients(call, x, x_weight, h_weight, h0, dy, dh),
                gru_backward(x, x_weight, h_weight, h0, hs, dy, dh, update_gates, reset_gates, candidates, parts,
                             dx_weight, dh_weight, dx_bias, dh_bias, dx, dh0));

// The client gives a state with or without a first dimension of 1.
at::Tensor state(In tensor) {
  return tensor.dim() == 3 ? tensor.squeeze(0) : tensor;
}

bool reverses(const LegacyCall& c) {
  return c.text("direction") == "REDIRECTIONAL";
}

SIM_LEGACY(DynamicRNN, 6,
           (c.launch<In, In, In, OptionalIn, In, In, bool, Out, Out, Out, Out, Out, Out, Out, Out>(
               kDynamicRNN, c.in[0], c.in[1], c.in[2], c.in[3], state(c.in[4]), state(c.in[5]), reverses(c),
               c.out.at(0), c.out.at(1), c.out.at(2), c.out.at(3), c.out.at(4), c.out.at(5), c.out.at(6),
               c.out.at(7))));
// For no mask the client passes a number.
SIM_LEGACY(DynamicRNNGrad, 17,
           (c.launch<In, In, In, In, In, In, In, In, In, In, In, In, In, In, OptionalIn, bool, Out, Out, Out, Out, Out>(
               kDynamicRNNGrad, c.in[0], c.in[1], c.in[4], c.in[5], c.in[6], c.in[7], c.in[8], c.in[9], c.in[10],
               c.in[11], c.in[12], c.in[13], c.in[14], c.in[15], c.in[16].dim() == 3 ? c.in[16] : at::Tensor(),
               reverses(c), c.out.at(0), c.out.at(1), c.out.at(2), c.out.at(3), c.out.at(4))));
SIM_LEGACY(DynamicGRUV2, 7,
           (c.launch<In, In, In, In, In, In, Out, Out, Out, Out, Out, Out>(kDynamicGRUV2, c.in[0], c.in[1], c.in[2],
                                                                           c.in[3], c.in[4], state(c.in[6]),
                                                                           c.out.at(0), c.out.at(1), c.out.at(2),
                                                                           c.out.at(3), c.out.at(4), c.out.at(5))));
SIM_LEGACY(DynamicGRUV2Grad, 12,
           (c.launch<In, In, In, In, In, In, In, In, In, In, In, Out, Out, Out, Out, Out, Out>(
               kDynamicGRUV2Grad, c.in[0], c.in[1], c.in[2], state(c.in[4]), c.in[5], c.in[6], state(c.in[7]), c.in[8],
               c.in[9], c.in[10], c.in[11], c.out.at(0), c.out.at(1), c.out.at(2), c.out.at(3), c.out.at(4),
               state(c.out.at(5)))));

}  // namespace
}  // namespace npusim
