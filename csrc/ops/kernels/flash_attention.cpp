#include "ops/kernels/flash_attention.h"

namespace npu::kernels {
namespace {

constexpr int64_t kBiasBeforeScaling = 1;
constexpr c10::IntArrayRef kNoStarts;

std::string_view statistics_layout(const FlashAttention& call) {
  return call.has_statistics_by_token ? "same_as_input" : "";
}

}  // namespace

void FlashAttention::hide_later_keys() {
  // For long sequences, sparse mode 2 takes a fixed triangle in place of the whole mask.
  constexpr int64_t kCompressed = 2048;
  const bool compress = !mask.defined() && query.size(2) * key.size(2) > kCompressed * kCompressed;
  const Tensor later =
      shaped({compress ? kCompressed : query.size(2), compress ? kCompressed : key.size(2)}, query, at::kBool)
          .fill_(true)
          .triu_(1);
  mask = mask.defined() ? mask | later : later;
  sparse_mode = compress ? 2 : 0;
}

std::pair<Tensor, Tensor> FlashAttention::forward(const Tensor& out) const {
  c10::DimVector sizes{query.size(0), heads, kStatisticsWidth};
  if (layout != "TND") sizes = {query.size(layout.find('B')), heads, query.size(layout.find('S')), kStatisticsWidth};
  const Tensor max = shaped(sizes, query, at::kFloat), sum = like(max), reserved = shaped({0}, query);
  if (sink.defined() && query_ends.empty()) {
    NPU_LAUNCH(aclnnFlashAttentionScoreV3, query, key, value, bias, dropout_mask, padding_mask, mask, sink, prefix,
               kNoStarts, kNoStarts, scale, keep_probability, before, after, heads, layout, precision, sparse_mode,
               kBiasBeforeScaling, Out(max), Out(sum), Out(reserved), Out(out));
  } else if (sink.defined()) {
    NPU_LAUNCH(aclnnFlashAttentionVarLenScoreV5, query, nullptr, key, nullptr, value, bias, dropout_mask, padding_mask,
               mask, sink, prefix, query_ends, key_ends, kNoStarts, kNoStarts, scale, keep_probability, before, after,
               heads, layout, precision, sparse_mode, kBiasBeforeScaling, statistics_layout(*this), Out(max), Out(sum),
               Out(reserved), Out(out));
  } else if (has_statistics_by_token) {
    NPU_LAUNCH(aclnnFlashAttentionVarLenScoreV4, query, key, value, bias, dropout_mask, padding_mask, mask, prefix,
               query_ends, key_ends, scale, keep_probability, before, after, heads, layout, precision, sparse_mode,
               statistics_layout(*this), Out(max), Out(sum), Out(reserved), Out(out));
  } else if (query_ends.empty()) {
    NPU_LAUNCH(aclnnFlashAttentionScore, query, key, value, bias, dropout_mask, padding_mask, mask, prefix, scale,
               keep_probability, before, after, heads, layout, precision, sparse_mode, Out(max), Out(sum),
               Out(reserved), Out(out));
  } else {
    NPU_LAUNCH(aclnnFlashAttentionVarLenScore, query, key, value, bias, dropout_mask, padding_mask, mask, prefix,
               query_ends, key_ends, scale, keep_probability, before, after, heads, layout, precision, sparse_mode,
               Out(max), Out(sum), Out(reserved), Out(out));
  }
  return {max, sum};
}

std::array<Tensor, 5> FlashAttention::backward(const Tensor& grad, const Tensor& out, const Tensor& max,
                                               const Tensor& sum, bool wants_bias) const {
  const Tensor dquery = at::empty_like(query), dkey = at::empty_like(key), dvalue = at::empty_like(value);
  const Tensor dbias = wants_bias && bias.defined() ? like(bias) : shaped({0}, query), reserved;
  const Tensor dsink = sink.defined() ? like(sink) : shaped({0}, query);
  if (sink.defined() && query_ends.empty()) {
    NPU_LAUNCH(aclnnFlashAttentionScoreGradV3, query, key, value, grad, bias, dropout_mask, padding_mask, mask, max,
               sum, reserved, out, sink, prefix, kNoStarts, kNoStarts, scale, keep_probability, before, after, heads,
               layout, precision, sparse_mode, kBiasBeforeScaling, Out(dquery), Out(dkey), Out(dvalue), Out(dbias),
               Out(dsink));
  } else if (sink.defined()) {
    NPU_LAUNCH(aclnnFlashAttentionUnpaddingScoreGradV5, query, nullptr, key, nullptr, value, grad, bias, dropout_mask,
               padding_mask, mask, max, sum, reserved, out, sink, prefix, query_ends, key_ends, kNoStarts, kNoStarts,
               scale, keep_probability, before, after, heads, layout, precision, sparse_mode, kBiasBeforeScaling,
               statistics_layout(*this), Out(dquery), nullptr, Out(dkey), nullptr, Out(dvalue), Out(dbias), Out(dsink));
  } else if (has_statistics_by_token) {
    NPU_LAUNCH(aclnnFlashAttentionUnpaddingScoreGradV4, query, key, value, grad, bias, dropout_mask, padding_mask, mask,
               max, sum, reserved, out, prefix, query_ends, key_ends, scale, keep_probability, before, after, heads,
               layout, precision, sparse_mode, Out(dquery), Out(dkey), Out(dvalue), Out(dbias),
               statistics_layout(*this));
  } else if (query_ends.empty()) {
    NPU_LAUNCH(aclnnFlashAttentionScoreGrad, query, key, value, grad, bias, dropout_mask, padding_mask, mask, max, sum,
               reserved, out, prefix, scale, keep_probability, before, after, heads, layout, precision, sparse_mode,
               Out(dquery), Out(dkey), Out(dvalue), Out(dbias));
  } else {
    NPU_LAUNCH(aclnnFlashAttentionUnpaddingScoreGrad, query, key, value, grad, bias, dropout_mask, padding_mask, mask,
               max, sum, reserved, out, prefix, query_ends, key_ends, scale, keep_probability, before, after, heads,
               layout, precision, sparse_mode, Out(dquery), Out(dkey), Out(dvalue), Out(dbias));
  }
  return {dquery, dkey, dvalue, dbias, dsink};
}

}  // namespace npu::kernels
