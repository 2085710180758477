// Attention for inference: over a prompt, for one new token, and over a paged cache.
#include "sim/ops/fused/attention.h"

namespace npusim {
namespace {

// A card's fused attention takes a workspace, which a graph's update must keep alive: see torch_npu's
// npu/_npugraph_handlers/ifa_handler.py. Its size is not public. This token lets checked mode follow it.
constexpr size_t kAttentionWorkspace = 512;

// As [batch, heads, sequence, features]. Sequences that are laid end to end are one batch.
at::Tensor in_layout(In tensor, Text layout, int64_t heads) {
  if (layout == "TND") return heads_first(tensor.unsqueeze(0), "BSND", heads);
  if (layout == "NTD" || layout == "NSD") return heads_first(tensor.unsqueeze(0), "BNSD", heads);
  return layout == "NBSD" ? heads_first(tensor.transpose(0, 1), "BNSD", heads) : heads_first(tensor, layout, heads);
}

// Where one sequence is in a tensor of [batch, heads, sequence, features].
struct Place {
  int64_t row, first, count;

  at::Tensor in(In tensor) const { return tensor.narrow(0, row, 1).narrow(2, first, count); }
};

// The arguments that the operators share, under their names there.
struct Inference {
  at::Tensor query;
  Ins key, value;
  at::Tensor pse_shift, atten_mask;
  Ints query_lengths, key_lengths;
  at::Tensor block_table;
  int64_t block_size, heads, shared_heads;
  double scale;
  Text layout;  // "BSND", or with another layout for the output "BSND_BNSD"
  int64_t sparse_mode = Visibility::kMaskAndBand, before = INT32_MAX, after = INT32_MAX;
  at::Tensor query_rope = {}, key_rope = {};  // more features, which the values lack
  at::Tensor sink = {};                       // for each head, one more score that no value goes with

  // The output and the log-sum-exp of the scores.
  Results results(Call& call, Ins unsimulated) const;
  void run(In out, In log_sum) const;

 private:
  Text input_layout() const { return layout.substr(0, layout.find('_')); }
  Text output_layout() const { return layout.substr(layout.find('_') + 1); }
  bool is_packed() const { return input_layout().find('T') != Text::npos; }
  bool is_paged() const { return block_table.defined(); }
  at::Tensor queries(In tensor) const { return in_layout(tensor, input_layout(), heads); }
  int64_t batch() const { return is_packed() ? std::ssize(query_lengths) : queries(query).size(0); }

  at::Tensor keys(In tensor) const;
  Place place(Ints lengths, int64_t sequence, int64_t room, bool packed) const;
  Place query_place(int64_t sequence) const;
  Place key_place(int64_t sequence) const;
  at::Tensor keys_of(In tensor, Place place) const;
  Visibility visibility(int64_t sequence, int64_t query_count, int64_t key_count) const;
};

// For a paged cache, the batch is its blocks. No view joins the features of a cache in the NZ layout, which is [blocks,
// heads, pieces, tokens, a piece's features], so for one of those this gives only the shape.
at::Tensor Inference::keys(In tensor) const {
  const int64_t count = shared_heads ? shared_heads : heads;
  if (is_paged() && tensor.dim() == 5) {
    const Shape sizes{tensor.size(0), tensor.size(1), tensor.size(3), tensor.size(2) * tensor.size(4)};
    return in_layout(at::empty({}, tensor.options()).expand(sizes), "BNSD", count);
  }
  if (!is_paged()) return in_layout(tensor, input_layout(), count);
  return in_layout(tensor, tensor.dim() == 3 ? "BSH" : "BNSD", count);
}

// Packed sequences have running totals. Others have one length each, one for all, or none for the whole.
Place Inference::place(Ints lengths, int64_t sequence, int64_t room, bool packed) const {
  TORCH_CHECK(std::ssize(lengths) >= batch() || (!packed && lengths.size() <= 1), "there are ", lengths.size(),
              " lengths for a batch of ", batch());
  const int64_t first = packed && sequence ? lengths[sequence - 1] : 0;
  const int64_t end = lengths.empty() ? room : lengths[lengths.size() == 1 ? 0 : sequence];
  TORCH_CHECK(first >= 0 && first <= end && end <= room, "the lengths ", lengths, " do not fit sequences of ", room);
  return {packed ? 0 : sequence, first, end - first};
}

// A lone query has no padding to leave out.
Place Inference::query_place(int64_t sequence) const {
  const int64_t room = queries(query).size(2);
  return place(room == 1 && !is_packed() ? Ints() : query_lengths, sequence, room, is_packed());
}

Place Inference::key_place(int64_t sequence) const {
  if (is_paged()) return place(key_lengths, sequence, block_table.size(1) * block_size, false);
  return place(key_lengths, sequence, keys(key[0]).size(2), is_packed());
}

// Only the blocks that the sequence fills are read, whatever the cache's size.
at::Tensor Inference::keys_of(In tensor, Place place) const {
  if (!is_paged()) return place.in(keys(tensor));
  const at::Tensor blocks = block_table[place.row].narrow(0, 0, (place.count + block_size - 1) / block_size);
  TORCH_CHECK(blocks.ge(0).all().item<bool>(), "the block table has a negative entry");
  // index_select would first make all of a strided cache contiguous.
  const at::Tensor gathered = tensor.dim() == 5 ? tensor.index({blocks.to(at::kLong)}).transpose(2, 3).flatten(3)
                                                : keys(tensor).index({blocks.to(at::kLong)});
  return gathered.transpose(0, 1).flatten(1, 2).narrow(1, 0, place.count).unsqueeze(0);
}

// A sequence's part of a mask or a bias, which may be larger than it needs to be.
at::Tensor part_of(In given, int64_t sequence, int64_t query_count, int64_t key_count) {
  const at::Tensor own = given.dim() > 2 && given.size(0) > 1 ? given.narrow(0, sequence, 1) : given;
  return own.slice(-2, 0, query_count).slice(-1, 0, key_count);
}

// The page: with one query a card ignores pre_tokens and next_tokens, and sparse_mode too unless there is a rope.
Visibility Inference::visibility(int64_t sequence, int64_t query_count, int64_t key_count) const {
  const Visibility given{atten_mask, sparse_mode, before, after};
  if (queries(query).size(2) != 1 || is_packed()) {
    if (!atten_mask.defined() || sparse_mode > Visibility::kMask) return given;
    return {part_of(atten_mask, sequence, query_count, key_count), sparse_mode, before, after};
  }
  if (!atten_mask.defined()) return {};
  if (sparse_mode > Visibility::kMask) {
    if (query_rope.defined()) return {atten_mask, sparse_mode};
    // The triangle that such a mode asks for hides nothing from the last query.
    if (atten_mask.size(-2) == kCompressedMaskSize && atten_mask.size(-1) == kCompressedMaskSize)
      return {atten_mask, Visibility::kCausalBottomRight};
  }
  // A mask of two dimensions has a row for each sequence.
  const at::Tensor mask = atten_mask.dim() == 2 ? atten_mask.unsqueeze(1) : atten_mask;
  return {part_of(mask, sequence, query_count, key_count), Visibility::kMask};
}

Results Inference::results(Call& call, Ins unsimulated) const {
  expect_absent(call, unsimulated);
  TORCH_CHECK(key.size() == 1 && value.size() == 1, note_gap("keys and values in several pieces are not simulated"));
  TORCH_CHECK(!is_packed() || !query_lengths.empty(), "the layout ", layout, " needs the queries' lengths");
  TORCH_CHECK(query_rope.defined() == key_rope.defined(), "query_rope and key_rope go together");
  for (In cache : {key[0], value[0], key_rope}) {
    if (is_paged() && cache.defined() && cache.dim() == 5) call.accept_private_format(cache);
  }
  const at::Tensor q = queries(query), k = keys(key[0]), v = keys(value[0]);
  expect_rank(call, block_table, 2, 2);
  expect_rank(call, atten_mask, 2, 4);
  expect_rank(call, pse_shift, 4, 4);
  expect_shape(call, sink, heads);
  if (is_paged()) {
    TORCH_CHECK(block_size > 0 && k.size(2) == block_size, "block_size is ", block_size,
                ", but the cache's blocks hold ", k.size(2), " tokens");
    TORCH_CHECK(block_table.size(0) >= batch() && !key_lengths.empty(),
                "a paged cache needs a row of the block table, and a length, for each sequence");
  }
  if (query_rope.defined()) {
    const at::Tensor more = queries(query_rope);
    TORCH_CHECK(
        same(leading(more, 1), leading(q, 1)) && same(keys(key_rope).sizes(), with_size(k.sizes(), 3, more.size(3))),
        "query_rope and key_rope do not go with the query and the key");
  }
  TORCH_CHECK(same(leading(k, 1), leading(v, 1)) && (is_paged() || k.size(0) == q.size(0)), "the query ", query.sizes(),
              ", key ", key[0].sizes(), " and value ", value[0].sizes(), " do not go together");
  for (int64_t b = 0; b < batch(); ++b) {
    const Place asking = query_place(b);
    const int64_t count = key_place(b).count;
    const auto stand_in = [&](In like) {
      return at::empty({}, like.options()).expand({1, like.size(1), count, like.size(3)});
    };
    const at::Tensor bias = pse_shift.defined() ? part_of(pse_shift, b, asking.count, count) : pse_shift;
    Attention{asking.in(q), stand_in(k), stand_in(v), bias, visibility(b, asking.count, count)}.check();
  }

  const auto size_of = [&](char letter, int64_t width) -> int64_t {
    if (letter == 'B') return q.size(0);
    if (letter == 'N') return heads;
    if (letter == 'D') return width;
    if (letter == 'H') return heads * width;
    return q.size(2);
  };
  const auto sized = [&](Text letters, int64_t width) {
    Shape sizes;
    for (const char letter : letters) sizes.push_back(size_of(letter, width));
    return sizes;
  };
  in_layout(at::empty({}).expand(sized(output_layout(), v.size(3))), output_layout(), heads);  // refuses an unknown one
  return several(shaped(sized(output_layout(), v.size(3)), query),
                 shaped(sized(is_packed() ? "TND" : "BNSD", 1), bit(at::kFloat)));
}

// Queries past their sequence's length, and those that see no key, give zeros and a log-sum-exp of minus infinity.
void Inference::run(In out, In log_sum) const {
  const bool wants_log_sum = log_sum.defined() && log_sum.numel() > 0;
  const at::Tensor results = in_layout(out.zero_(), output_layout(), heads);
  const at::Tensor log_sums =
      wants_log_sum ? in_layout(log_sum.fill_(-INFINITY), is_packed() ? "TND" : "BNSD", heads) : at::Tensor();
  for (int64_t b = 0; b < batch(); ++b) {
    const Place asking = query_place(b), cached = key_place(b);
    if (asking.count == 0 || cached.count == 0) continue;
    Attention a{wide(asking.in(queries(query))),
                keys_of(key[0], cached),
                keys_of(value[0], cached),
                {},
                visibility(b, asking.count, cached.count)};
    if (query_rope.defined()) {
      a.query = at::cat({a.query, asking.in(queries(query_rope))}, -1);
      a.key = at::cat({a.key, keys_of(key_rope, cached)}, -1);
    }
    // Unlike in training, the bias is added after scaling.
    a.query = a.query * scale;
    if (pse_shift.defined()) a.bias = part_of(pse_shift, b, asking.count, cached.count);
    const at::Tensor result = at::empty(asking.in(results).sizes(), a.query.options());
    const at::Tensor max = at::empty({1, heads, asking.count, 1}, at::kFloat), sum = at::empty_like(max);
    a.forward(result, max, sum);
    const at::Tensor own_log_sum = max + sum.log();
    store(asking.in(results), sink.defined() ? result * at::sigmoid(own_log_sum - sink.view({-1, 1, 1})) : result);
    if (!wants_log_sum) continue;
    const at::Tensor hidden = a.visibility.hidden(0, asking.count, asking.count, cached.count);
    store(asking.in(log_sums),
          hidden.defined() ? own_log_sum.masked_fill(hidden.all(-1, true), -INFINITY) : own_log_sum);
  }
}

Results fused_results(Call& call, const Inference& inference, bool wants_log_sum, Ints prefix_lengths,
                      Ins unsimulated) {
  call.require_workspace(kAttentionWorkspace);
  expect_absent({{"the log-sum-exp with a sink", wants_log_sum && inference.sink.defined()},
                 {"actual_shared_prefix_len", !prefix_lengths.empty()}});
  Results results = inference.results(call, unsimulated);
  if (!wants_log_sum) results[1] = unwritten();
  return results;
}

Result step_result(Call& call, const Inference& inference, Ins unsimulated) {
  TORCH_CHECK(heads_first(inference.query, inference.layout, inference.heads).size(2) == 1,
              "there must be one query in each sequence");
  return inference.results(call, unsimulated)[0];
}

}  // namespace

// Each makes an Inference of the parameters of those names.
#define PROMPT              \
  (Inference{query,         \
             key,           \
             value,         \
             pse_shift,     \
             atten_mask,    \
             query_lengths, \
             key_lengths,   \
             {},            \
             0,             \
             heads,         \
             shared_heads,  \
             scale,         \
             layout,        \
             sparse_mode,   \
             before,        \
             after})
#define STEP               \
  (Inference{query,        \
             key,          \
             value,        \
             pse_shift,    \
             atten_mask,   \
             {},           \
             key_lengths,  \
             block_table,  \
             block_size,   \
             heads,        \
             shared_heads, \
             scale,        \
             layout})
#define FUSED(sink)                                                                                                \
  (Inference{query, key, value, pse_shift, atten_mask, query_lengths, key_lengths, block_table, block_size, heads, \
             shared_heads, scale, layout, sparse_mode, before, after, query_rope, key_rope, sink})

// The pages: `precision` only trades a card's accuracy for speed. `antiquant_mode`, `key_antiquant_mode`,
// `value_antiquant_mode` and `query_quant_mode` say how scales apply, and those are refused.
SIM_FUSED_OP(aclnnPromptFlashAttentionV3,
             (In query, In key, In value, OptionalIn pse_shift, OptionalIn atten_mask, Ints query_lengths,
              Ints key_lengths, OptionalIn deq_scale1, OptionalIn quant_scale1, OptionalIn deq_scale2,
              OptionalIn quant_scale2, OptionalIn quant_offset2, int64_t heads, double scale, int64_t before,
              int64_t after, Text layout, int64_t shared_heads, int64_t sparse_mode, Ignored<int64_t> precision,
              Out out),
             PROMPT.results(call, {deq_scale1, quant_scale1, deq_scale2, quant_scale2, quant_offset2})[0],
             PROMPT.run(out, {}));
SIM_FUSED_OP(aclnnIncreFlashAttentionV4,
             (In query, Gathered<Ins> key, Gathered<Ins> value, OptionalIn pse_shift, OptionalIn atten_mask,
              Ints key_lengths, OptionalIn deq_scale1, OptionalIn quant_scale1, OptionalIn deq_scale2,
              OptionalIn quant_scale2, OptionalIn quant_offset2, OptionalIn antiquant_scale,
              OptionalIn antiquant_offset, OptionalIn block_table, OptionalIn kv_padding_size, int64_t heads,
              double scale, Text layout, int64_t shared_heads, int64_t block_size, Ignored<int64_t> precision, Out out),
             step_result(call, STEP,
                         {deq_scale1, quant_scale1, deq_scale2, quant_scale2, quant_offset2, antiquant_scale,
                          antiquant_offset, kv_padding_size}),
             STEP.run(out, {}));
SIM_FUSED_OP(aclnnFusedInferAttentionScoreV3,
             (In query, Gathered<Ins> key, Gathered<Ins> value, OptionalIn pse_shift, OptionalIn atten_mask,
              Ints query_lengths, Ints key_lengths, OptionalIn deq_scale1, OptionalIn quant_scale1,
              OptionalIn deq_scale2, OptionalIn quant_scale2, OptionalIn quant_offset2, OptionalIn antiquant_scale,
              OptionalIn antiquant_offset, OptionalIn block_table, OptionalIn query_padding_size,
              OptionalIn kv_padding_size, OptionalIn key_antiquant_scale, OptionalIn key_antiquant_offset,
              OptionalIn value_antiquant_scale, OptionalIn value_antiquant_offset, OptionalIn key_shared_prefix,
              OptionalIn value_shared_prefix, Ints shared_prefix_lengths, OptionalIn query_rope, OptionalIn key_rope,
              OptionalIn key_rope_antiquant_scale, int64_t heads, double scale, int64_t before, int64_t after,
              Text layout, int64_t shared_heads, int64_t sparse_mode, Ignored<int64_t> precision, int64_t block_size,
              Ignored<int64_t> antiquant_mode, bool wants_lse, Ignored<int64_t> key_antiquant_mode,
              Ignored<int64_t> value_antiquant_mode, Out out, OptionalOut lse),
             fused_results(call, FUSED({}), wants_lse, shared_prefix_lengths,
                           {deq_scale1, quant_scale1, deq_scale2, quant_scale2, quant_offset2, antiquant_scale,
                            antiquant_offset, query_padding_size, kv_padding_size, key_antiquant_scale,
                            key_antiquant_offset, value_antiquant_scale, value_antiquant_offset, key_shared_prefix,
                            value_shared_prefix, key_rope_antiquant_scale}),
             FUSED({}).run(out, wants_lse ? lse : at::Tensor()));
SIM_FUSED_OP(aclnnFusedInferAttentionScoreV4,
             (In query, Gathered<Ins> key, Gathered<Ins> value, OptionalIn pse_shift, OptionalIn atten_mask,
              Ints query_lengths, Ints key_lengths, OptionalIn deq_scale1, OptionalIn quant_scale1,
              OptionalIn deq_scale2, OptionalIn quant_scale2, OptionalIn quant_offset2, OptionalIn antiquant_scale,
              OptionalIn antiquant_offset, OptionalIn block_table, OptionalIn query_padding_size,
              OptionalIn kv_padding_size, OptionalIn key_antiquant_scale, OptionalIn key_antiquant_offset,
              OptionalIn value_antiquant_scale, OptionalIn value_antiquant_offset, OptionalIn key_shared_prefix,
              OptionalIn value_shared_prefix, Ints shared_prefix_lengths, OptionalIn query_rope, OptionalIn key_rope,
              OptionalIn key_rope_antiquant_scale, OptionalIn dequant_scale_query, OptionalIn sink, int64_t heads,
              double scale, int64_t before, int64_t after, Text layout, int64_t shared_heads, int64_t sparse_mode,
              Ignored<int64_t> precision, int64_t block_size, Ignored<int64_t> antiquant_mode, bool wants_lse,
              Ignored<int64_t> key_antiquant_mode, Ignored<int64_t> value_antiquant_mode,
              Ignored<int64_t> query_quant_mode, Out out, OptionalOut lse),
             fused_results(call, FUSED(sink), wants_lse, shared_prefix_lengths,
                           {deq_scale1, quant_scale1, deq_scale2, quant_scale2, quant_offset2, antiquant_scale,
                            antiquant_offset, query_padding_size, kv_padding_size, key_antiquant_scale,
                            key_antiquant_offset, value_antiquant_scale, value_antiquant_offset, key_shared_prefix,
                            value_shared_prefix, key_rope_antiquant_scale, dequant_scale_query}),
             FUSED(sink).run(out, wants_lse ? lse : at::Tensor()));

// For a graph, whose updates change the lengths. No workspace here depends on them, so this is phase one again.
SIM_EXPORT void aclnnFusedInferAttentionScoreV3GetMaxWorkspaceSize()
    __attribute__((ifunc("aclnnFusedInferAttentionScoreV3_resolve")));
SIM_EXPORT void aclnnFusedInferAttentionScoreV4GetMaxWorkspaceSize()
    __attribute__((ifunc("aclnnFusedInferAttentionScoreV4_resolve")));

}  // namespace npusim
