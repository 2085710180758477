#include "generated/attention.h"

#include <ATen/SDPBackend.h>
#include <ATen/native/transformers/attention.h>

#include "ops/kernels/flash_attention.h"
#include "runtime/generator.h"

namespace npu::kernels {
namespace {

bool can_fuse(const Tensor& query, const Tensor& key, const Tensor& value, OptionalTensor mask, double dropout_p,
              std::optional<double> scale, bool enable_gqa) {
  constexpr int64_t kLargestHead = 512;
  const at::ScalarType dtype = query.scalar_type();
  const auto is_plain = [](const Tensor& tensor) {
    return !tensor.is_nested() && tensor.dim() == 4 && tensor.sym_numel() != 0;
  };
  if (!is_plain(query) || !is_plain(key) || !is_plain(value)) return false;
  const auto q = query.sym_sizes(), k = key.sym_sizes();
  return (dtype == at::kFloat || dtype == at::kHalf || dtype == at::kBFloat16) && k == value.sym_sizes() &&
         q[0] == k[0] && q[3] == k[3] && q[3] <= kLargestHead && (enable_gqa ? q[1] % k[1] == 0 : q[1] == k[1]) &&
         dropout_p < 1 && scale.value_or(1) > 0 && !(is_given(mask) && mask->requires_grad());
}

// The operator takes what is hidden as a mask, and adds the rest of the bias before it scales.
FlashAttention describe(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& bias,
                        double dropout_p, bool is_causal, std::optional<double> scale, Philox philox) {
  FlashAttention call{.query = query, .key = key, .value = value, .heads = query.size(1), .layout = "BNSD"};
  call.scale = scale.value_or(1 / std::sqrt(static_cast<double>(query.size(3))));
  call.keep_probability = 1 - dropout_p;
  const std::array scores{query.size(0), query.size(1), query.size(2), key.size(2)};
  if (bias.defined()) {
    call.mask = bias.isneginf().expand(scores);
    call.bias = (bias / call.scale).nan_to_num_(NAN).to(query.dtype()).expand(scores);
  }
  if (is_causal) call.hide_later_keys();
  if (dropout_p > 0)
    call.dropout_mask = dropout_mask(query, c10::multiply_integers(scores), call.keep_probability, philox);
  return call;
}

Tensor log_sum_exp(const Tensor& max, const Tensor& sum) {
  const auto first_copy = [](const Tensor& statistic) {
    return at::native::as_strided_tensorimpl(statistic, statistic.sizes().slice(0, 3), statistic.strides().slice(0, 3));
  };
  const Tensor result = shaped(max.sizes().slice(0, 3), max);
  NPU_LAUNCH(aclnnLog, first_copy(sum), Out(result));
  NPU_LAUNCH(aclnnInplaceAdd, Out(result), first_copy(max), at::Scalar(1));
  return result;
}

}  // namespace

int64_t fused_sdp_choice(const Tensor& query, const Tensor& key, const Tensor& value, OptionalTensor attn_mask,
                         double dropout_p, bool, std::optional<double> scale, bool enable_gqa) {
  const at::Context& context = at::globalContext();
  const bool allowed = context.userEnabledOverrideableSDP() || context.userEnabledFlashSDP();
  const bool fused = allowed && can_fuse(query, key, value, attn_mask, dropout_p, scale, enable_gqa);
  return static_cast<int64_t>(fused ? at::SDPBackend::overrideable : at::SDPBackend::math);
}

std::tuple<Tensor, Tensor, Tensor, Tensor, c10::SymInt, c10::SymInt, Tensor, Tensor, Tensor>
scaled_dot_product_fused_attention_overrideable(const Tensor& query, const Tensor& key, const Tensor& value,
                                                OptionalTensor attn_bias, double dropout_p, bool is_causal, bool,
                                                std::optional<double> scale) {
  const Philox philox = dropout_p > 0 ? next_philox({}, query.device()) : Philox{};
  const Tensor out = query.is_contiguous() ? like(query) : at::empty_like(query);
  const auto [max, sum] =
      describe(query, key, value, attn_bias.value_or(Tensor()), dropout_p, is_causal, scale, philox).forward(out);
  const auto on_host = [](uint64_t word) {
    return at::detail::scalar_tensor_static(static_cast<int64_t>(word), at::kLong, at::kCPU);
  };
  return {out,
          log_sum_exp(max, sum),
          Tensor(),
          Tensor(),
          query.size(2),
          key.size(2),
          on_host(philox.seed),
          on_host(philox.offset),
          Tensor()};
}

// A maximum equal to the log-sum-exp, with a sum of one, describes the same softmax as the pair that forward made.
std::tuple<Tensor, Tensor, Tensor, Tensor> scaled_dot_product_fused_attention_overrideable_backward(
    const Tensor& grad_out, const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& attn_bias,
    std::array<bool, 4>, const Tensor& out, const Tensor& logsumexp, const Tensor&, const Tensor&, int64_t, int64_t,
    double dropout_p, bool is_causal, const Tensor& philox_seed, const Tensor& philox_offset,
    std::optional<double> scale) {
  const auto word = [&](const Tensor& tensor) {
    return dropout_p > 0 ? static_cast<uint64_t>(tensor.item<int64_t>()) : 0;
  };
  const Tensor max = logsumexp.unsqueeze(3).expand({-1, -1, -1, FlashAttention::kStatisticsWidth});
  const auto [grad_query, grad_key, grad_value, grad_bias] =
      describe(query, key, value, attn_bias, dropout_p, is_causal, scale, {word(philox_seed), word(philox_offset)})
          .backward(grad_out, out, max, like(max).fill_(1), /*wants_bias=*/false);
  return {grad_query, grad_key, grad_value, Tensor()};
}

std::tuple<Tensor, Tensor, Tensor> transform_bias_rescale_qkv(const Tensor& qkv, const Tensor& qkv_bias,
                                                              int64_t num_heads) {
  const auto parts = (qkv + qkv_bias).unflatten(2, {3, num_heads, -1}).permute({2, 0, 3, 1, 4}).contiguous().unbind();
  return {parts[0] / std::sqrt(static_cast<double>(parts[0].size(-1))), parts[1], parts[2]};
}

Tensor masked_softmax(const Tensor& self, const Tensor& mask, std::optional<int64_t> dim,
                      std::optional<int64_t> mask_type) {
  const bool masks_keys_of_each_batch = mask_type == 1 && self.dim() == 4 && mask.dim() == 2;
  return self.masked_fill(masks_keys_of_each_batch ? mask.unsqueeze(1).unsqueeze(1) : mask, -INFINITY)
      .softmax(dim.value_or(-1));
}

}  // namespace npu::kernels

namespace at::native {
REGISTER_PRIVATEUSE1_DISPATCH(_fused_sdp_choice_stub, &npu::kernels::fused_sdp_choice)
}  // namespace at::native
