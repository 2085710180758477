// One call of ATen's fused attention. It is flash attention if the runtime takes it, and is composed otherwise, since
// the CPU has no such kernel to fall back on.
#pragma once

#include "ops/row.h"
#include "runtime/generator.h"

namespace npu::kernels {

struct AttentionCall {
  const Tensor& query;
  const Tensor& key;
  const Tensor& value;
  Tensor mask;  // undefined, bool where true shows a key, or a bias
  double dropout_p;
  bool is_causal;
  std::optional<double> scale;
  Philox philox;

  // Returns the log-sum-exp of each query's scores.
  Tensor forward(const Tensor& out) const;

  // Returns the gradients of the query, key, value and bias.
  std::tuple<Tensor, Tensor, Tensor, Tensor> backward(const Tensor& grad, const Tensor& out, const Tensor& log_sum_exp,
                                                      bool wants_bias) const;
};

}  // namespace npu::kernels
