#include "generated/attention.h"

#include <ATen/SDPBackend.h>
#include <ATen/native/transformers/attention.h>
#include <torch/library.h>

#include "ops/kernels/attention_call.h"

namespace npu::kernels {
namespace {

// The limits are those within which torch_npu uses the operator.
bool can_fuse(const Tensor& query, const Tensor& key, const Tensor& value, OptionalTensor mask, double dropout_p,
              std::optional<double> scale, bool enable_gqa) {
  constexpr int64_t kLargestHead = 512, kMostHeads = 2048;
  const at::ScalarType dtype = query.scalar_type();
  const auto is_plain = [](const Tensor& tensor) {
    return !tensor.is_nested() && tensor.dim() == 4 && tensor.sym_numel() != 0;
  };
  if (!is_plain(query) || !is_plain(key) || !is_plain(value)) return false;
  if (is_given(mask) && (mask->dtype() != at::kBool || mask->dim() > 4)) return false;
  const auto q = query.sym_sizes(), k = key.sym_sizes();
  return (dtype == at::kHalf || dtype == at::kBFloat16 || (dtype == at::kFloat && q[3] % 4 == 0)) &&
         k == value.sym_sizes() && q[0] == k[0] && q[3] == k[3] && q[3] <= kLargestHead && q[1] <= kMostHeads &&
         (enable_gqa ? q[1] % k[1] == 0 : q[1] == k[1]) && dropout_p < 1 && scale.value_or(1) > 0;
}

// ATen turns a bool mask into a bias before it calls the fused op, which could then not tell it from any other bias
// without reading it. So the mask goes there as it is, and ATen does the rest.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value, OptionalTensor mask,
                                    double dropout_p, bool is_causal, std::optional<double> scale, bool enable_gqa) {
  const auto by_aten = [&](OptionalTensor attn_mask, bool causal) {
    return at::native::scaled_dot_product_attention(query, key, value, attn_mask, dropout_p, causal, scale, enable_gqa);
  };
  if (!is_given(mask)) return by_aten(mask, is_causal);
  const bool alike = key.dtype() == query.dtype() && value.dtype() == query.dtype();
  const int64_t choice = fused_sdp_choice(query, key, value, mask, dropout_p, is_causal, scale, enable_gqa);
  if (alike && choice == static_cast<int64_t>(at::SDPBackend::overrideable)) {
    return std::get<0>(at::_scaled_dot_product_fused_attention_overrideable(query, key, value, mask, dropout_p,
                                                                            is_causal, false, scale));
  }
  if (!is_causal || query.dim() != 4 || key.dim() != 4) return by_aten(mask, is_causal);
  // The CPU's fused kernel takes a mask and is_causal together, and ATen's math path does not.
  const Tensor seen = at::ones_symint({query.sym_size(2), key.sym_size(2)}, mask->options().dtype(at::kBool)).tril();
  return by_aten(mask->dtype() == at::kBool ? *mask & seen : at::where(seen, *mask, -INFINITY), false);
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  library.impl("scaled_dot_product_attention", &scaled_dot_product_attention);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("scaled_dot_product_attention", &scaled_dot_product_attention);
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
  const Tensor log_sum_exp =
      AttentionCall{query, key, value, attn_bias.value_or(Tensor()), dropout_p, is_causal, scale, philox}.forward(out);
  const auto on_host = [](uint64_t word) {
    return at::detail::scalar_tensor_static(static_cast<int64_t>(word), at::kLong, at::kCPU);
  };
  return {out,
          log_sum_exp,
          Tensor(),
          Tensor(),
          query.size(2),
          key.size(2),
          philox.is_captured() ? philox.seed_tensor.clone() : on_host(philox.seed),
          philox.is_captured() ? philox.offset_tensor + static_cast<int64_t>(philox.offset) : on_host(philox.offset),
          Tensor()};
}

std::tuple<Tensor, Tensor, Tensor, Tensor> scaled_dot_product_fused_attention_overrideable_backward(
    const Tensor& grad_out, const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& attn_bias,
    std::array<bool, 4> wanted, const Tensor& out, const Tensor& logsumexp, const Tensor&, const Tensor&, int64_t,
    int64_t, double dropout_p, bool is_causal, const Tensor& philox_seed, const Tensor& philox_offset,
    std::optional<double> scale) {
  const auto word = [&](const Tensor& tensor) {
    return dropout_p > 0 ? static_cast<uint64_t>(tensor.item<int64_t>()) : 0;
  };
  const bool is_on_device = dropout_p > 0 && !philox_seed.is_cpu();
  const Philox philox =
      is_on_device ? Philox{0, 0, philox_seed, philox_offset} : Philox{word(philox_seed), word(philox_offset)};
  return AttentionCall{query, key, value, attn_bias, dropout_p, is_causal, scale, philox}.backward(
      grad_out, out, logsumexp, wanted[3]);
}

std::tuple<Tensor, Tensor, Tensor> transform_bias_rescale_qkv(const Tensor& qkv, const Tensor& qkv_bias,
                                                              int64_t num_heads) {
  const auto parts =
      (widened(qkv) + qkv_bias).unflatten(2, {3, num_heads, -1}).permute({2, 0, 3, 1, 4}).contiguous().unbind();
  const Tensor query = parts[0] / std::sqrt(static_cast<double>(parts[0].size(-1)));
  return {query.to(qkv.dtype()), parts[1].to(qkv.dtype()), parts[2].to(qkv.dtype())};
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
