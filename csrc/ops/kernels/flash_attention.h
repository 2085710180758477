// One call of aclnn's flash attention, for scaled_dot_product_attention and for the vendor's npu_fusion_attention.
#pragma once

#include "ops/kernels/random.h"

namespace npu::kernels {

struct FlashAttention {
  // Each row's softmax maximum and sum are stored this many times over.
  static constexpr int64_t kStatisticsWidth = 8;

  Tensor query, key, value;
  int64_t heads;
  std::string layout;
  Tensor bias = {}, dropout_mask = {}, padding_mask = {};
  Tensor mask = {};  // true hides a key
  c10::IntArrayRef prefix = {}, query_ends = {}, key_ends = {};
  double scale = 1, keep_probability = 1;
  int64_t before = INT32_MAX, after = INT32_MAX, precision = 0, sparse_mode = 0;
  Tensor sink = {};
  bool has_statistics_by_token = false;  // for TND

  // Makes a BNSD call causal.
  void hide_later_keys();

  // Returns the maximum and the sum.
  std::pair<Tensor, Tensor> forward(const Tensor& out) const;

  // Returns the gradients of the query, key, value, bias and sink.
  std::array<Tensor, 5> backward(const Tensor& grad, const Tensor& out, const Tensor& max, const Tensor& sum,
                                 bool wants_bias) const;
};

}  // namespace npu::kernels
