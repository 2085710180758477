// Flash attention for inference: over a whole prompt, and for one new token.
#include "sim/ops/attention.h"

namespace npusim {
namespace {

void expect_absent(Call& call, std::initializer_list<at::Tensor> tensors) {
  for (In tensor : tensors) TORCH_CHECK(!tensor.defined(), call.describe(tensor), " is not simulated");
}

// One length for each sequence, one for all, or none for the whole.
int64_t length_of(Ints lengths, int64_t sequence, int64_t batch, int64_t whole) {
  TORCH_CHECK(lengths.size() <= 1 || std::ssize(lengths) == batch, "there are ", lengths.size(),
              " lengths for a batch of ", batch);
  const int64_t length = lengths.empty() ? whole : lengths[lengths.size() == 1 ? 0 : sequence];
  TORCH_CHECK(length >= 0 && length <= whole, "a length of ", length, " does not fit sequences of ", whole);
  return length;
}

// The attention of each sequence, cut to its lengths.
std::vector<Attention> sequences(In query, In key, In value, const Visibility& visibility, Ints query_lengths,
                                 Ints key_lengths, int64_t heads, int64_t shared_heads, double scale, Text layout) {
  if (shared_heads == 0) shared_heads = heads;
  const Attention whole{heads_first(query, layout, heads),
                        heads_first(key, layout, shared_heads),
                        heads_first(value, layout, shared_heads),
                        {},
                        visibility,
                        scale};
  whole.check();
  std::vector<Attention> all;
  const int64_t batch = whole.query.size(0);
  for (int64_t b = 0; b < batch; ++b) {
    const int64_t queries = length_of(query_lengths, b, batch, whole.query.size(2));
    const int64_t keys = length_of(key_lengths, b, batch, whole.key.size(2));
    const auto part = [b](In tensor, int64_t length) { return tensor.narrow(0, b, 1).narrow(2, 0, length); };
    all.push_back({part(whole.query, queries), part(whole.key, keys), part(whole.value, keys), {}, visibility, scale});
    if (at::Tensor& mask = all.back().visibility.mask; mask.defined() && visibility.mode <= Visibility::kMask) {
      if (mask.dim() > 2 && mask.size(0) > 1) mask = mask.narrow(0, b, 1);
      mask = mask.slice(-2, 0, queries).slice(-1, 0, keys);
    }
  }
  return all;
}

// One query in each sequence.
std::vector<Attention> steps(In query, Ins keys, Ins values, In mask, Ints key_lengths, int64_t heads,
                             int64_t shared_heads, double scale, Text layout) {
  TORCH_CHECK(keys.size() == 1 && values.size() == 1, "keys and values in several pieces are not simulated");
  TORCH_CHECK(heads_first(query, layout, heads).size(2) == 1, "there must be one query in each sequence");
  const at::Tensor hidden = mask.defined() && mask.dim() == 2 ? mask.unsqueeze(1) : mask;
  return sequences(query, keys[0], values[0], {hidden}, {}, key_lengths, heads, shared_heads, scale, layout);
}

// Queries past their sequence's length give zeros.
void attend(const std::vector<Attention>& all, In out) {
  out.zero_();
  for (int64_t b = 0; b < std::ssize(all); ++b)
    all[b].forward(out.narrow(0, b, 1).narrow(2, 0, all[b].query.size(2)), {}, {});
}

}  // namespace

SIM_OP(aclnnPromptFlashAttentionV3,
       (In query, In key, In value, OptionalIn pse_shift, OptionalIn atten_mask, Ints query_lengths, Ints key_lengths,
        OptionalIn deq_scale1, OptionalIn quant_scale1, OptionalIn deq_scale2, OptionalIn quant_scale2,
        OptionalIn quant_offset2, int64_t heads, double scale, int64_t before, int64_t after, Text layout,
        int64_t shared_heads, int64_t sparse_mode, int64_t precision, Out out),
       (expect_absent(call, {pse_shift, deq_scale1, quant_scale1, deq_scale2, quant_scale2, quant_offset2}),
        sequences(query, key, value, {atten_mask, sparse_mode, before, after}, query_lengths, key_lengths, heads,
                  shared_heads, scale, layout),
        shaped(attended_sizes(query, key, value), query)),
       attend(sequences(query, key, value, {atten_mask, sparse_mode, before, after}, query_lengths, key_lengths, heads,
                        shared_heads, scale, layout),
              heads_first(out, layout, heads)));
SIM_OP(aclnnIncreFlashAttentionV4,
       (In query, Ins key, Ins value, OptionalIn pse_shift, OptionalIn atten_mask, Ints key_lengths,
        OptionalIn deq_scale1, OptionalIn quant_scale1, OptionalIn deq_scale2, OptionalIn quant_scale2,
        OptionalIn quant_offset2, OptionalIn antiquant_scale, OptionalIn antiquant_offset, OptionalIn block_table,
        OptionalIn kv_padding_size, int64_t heads, double scale, Text layout, int64_t shared_heads, int64_t block_size,
        int64_t precision, Out out),
       (expect_absent(call, {pse_shift, deq_scale1, quant_scale1, deq_scale2, quant_scale2, quant_offset2,
                             antiquant_scale, antiquant_offset, block_table, kv_padding_size}),
        steps(query, key, value, atten_mask, key_lengths, heads, shared_heads, scale, layout),
        shaped(attended_sizes(query, key[0], value[0]), query)),
       attend(steps(query, key, value, atten_mask, key_lengths, heads, shared_heads, scale, layout),
              heads_first(out, layout, heads)));

}  // namespace npusim
