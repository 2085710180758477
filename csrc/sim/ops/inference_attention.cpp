// Flash attention for inference: over a whole prompt, and for one new token.
#include "sim/ops/attention.h"

namespace npusim {
namespace {

void expect_absent(std::initializer_list<at::Tensor> tensors, const char* what) {
  for (In tensor : tensors) TORCH_CHECK(!tensor.defined(), what, " is not simulated");
}

// One length for each sequence, one for all, or none for the whole.
int64_t length_of(Ints lengths, int64_t sequence, int64_t batch, int64_t whole) {
  TORCH_CHECK(lengths.size() <= 1 || std::ssize(lengths) == batch, "there are ", lengths.size(),
              " lengths for a batch of ", batch);
  const int64_t length = lengths.empty() ? whole : lengths[lengths.size() == 1 ? 0 : sequence];
  TORCH_CHECK(length >= 0 && length <= whole, "a length of ", length, " does not fit sequences of ", whole);
  return length;
}

// Queries past their sequence's length give zeros.
void attend(In query, In key, In value, const Visibility& visibility, Ints query_lengths, Ints key_lengths,
            int64_t heads, int64_t shared_heads, double scale, Text layout, In y) {
  if (shared_heads == 0) shared_heads = heads;
  const Attention whole{heads_first(query, layout, heads),
                        heads_first(key, layout, shared_heads),
                        heads_first(value, layout, shared_heads),
                        {},
                        visibility,
                        scale};
  whole.check();
  const at::Tensor out = heads_first(y, layout, heads);
  if (!is_dry_run()) out.zero_();
  const int64_t batch = whole.query.size(0);
  for (int64_t b = 0; b < batch; ++b) {
    const int64_t queries = length_of(query_lengths, b, batch, whole.query.size(2));
    const int64_t keys = length_of(key_lengths, b, batch, whole.key.size(2));
    const auto part = [b](In tensor, int64_t length) { return tensor.narrow(0, b, 1).narrow(2, 0, length); };
    Attention one{part(whole.query, queries), part(whole.key, keys), part(whole.value, keys), {}, visibility, scale};
    if (at::Tensor& mask = one.visibility.mask; mask.defined() && visibility.mode <= Visibility::kMask) {
      if (mask.dim() > 2 && mask.size(0) > 1) mask = mask.narrow(0, b, 1);
      mask = mask.slice(-2, 0, queries).slice(-1, 0, keys);
    }
    if (!is_dry_run()) one.forward(part(out, queries), {}, {});
  }
}

void prompt(In query, In key, In value, OptionalIn bias, OptionalIn mask, Ints query_lengths, Ints key_lengths,
            OptionalIn q1, OptionalIn q2, OptionalIn q3, OptionalIn q4, OptionalIn q5, int64_t heads, double scale,
            int64_t before, int64_t after, Text layout, int64_t shared_heads, int64_t sparse_mode,
            int64_t /*precision*/, Out y) {
  expect_absent({bias}, "pse_shift");
  expect_absent({q1, q2, q3, q4, q5}, "quantization");
  attend(query, key, value, {mask, sparse_mode, before, after}, query_lengths, key_lengths, heads, shared_heads, scale,
         layout, y);
}

void increment(In query, Ins keys, Ins values, OptionalIn bias, OptionalIn mask, Ints key_lengths, OptionalIn q1,
               OptionalIn q2, OptionalIn q3, OptionalIn q4, OptionalIn q5, OptionalIn q6, OptionalIn q7,
               OptionalIn block_table, OptionalIn left_padding, int64_t heads, double scale, Text layout,
               int64_t shared_heads, int64_t /*block size*/, int64_t /*precision*/, Out y) {
  expect_absent({bias}, "pse_shift");
  expect_absent({q1, q2, q3, q4, q5, q6, q7}, "quantization");
  expect_absent({block_table}, "paged attention");
  expect_absent({left_padding}, "kv_padding_size");
  TORCH_CHECK(keys.size() == 1 && values.size() == 1, "keys and values in several pieces are not simulated");
  TORCH_CHECK(heads_first(query, layout, heads).size(2) == 1, "there must be one query in each sequence");
  const at::Tensor hidden = mask.defined() && mask.dim() == 2 ? mask.unsqueeze(1) : mask;
  attend(query, keys[0], values[0], {hidden}, {}, key_lengths, heads, shared_heads, scale, layout, y);
}

}  // namespace

SIM_OP(aclnnPromptFlashAttentionV3, dry_run, prompt);
SIM_OP(aclnnIncreFlashAttentionV4, dry_run, increment);

}  // namespace npusim
