// Flash attention for training, on padded batches and on sequences laid end to end (TND).
#include "sim/ops/fused/attention.h"
#include "sim/ops/random_bits.h"

namespace npusim {
namespace {

// Each statistic is repeated this many times.
constexpr int64_t kStatisticsWidth = 8;

struct Options {
  at::Tensor bias, dropout_mask, padding_mask, mask;
  Ints prefix, query_ends, key_ends;
  double scale, keep_probability;
  int64_t before, after, heads;
  Text layout;
  int64_t sparse_mode;
  at::Tensor sink = {};
  Text statistics_layout = {};
};

// An ALiBi bias may be given as its last rows alone.
constexpr int64_t kCompressedBiasRows = 1024;

// One padded batch, or one of the sequences laid end to end.
struct Part {
  Attention attention;
  std::function<at::Tensor(In)> like_query, like_key, like_statistics;
  int64_t first_bit = 0;  // of the dropout mask
  at::Tensor compressed_bias = {};
};

Shape score_sizes(const Attention& a) {
  return with_size(a.query.sizes(), 3, a.key.size(2));
}

Part padded_batch(In query, In key, const Options& options) {
  const int64_t heads = key_heads(query, key, options.layout, options.heads);
  return {{},
          [&options](In tensor) { return heads_first(tensor, options.layout, options.heads); },
          [&options, heads](In tensor) { return heads_first(tensor, options.layout, heads); },
          [](In tensor) { return tensor; }};
}

Part sequence(const Options& options, size_t i) {
  const auto rows = [i](Ints ends) {
    const int64_t begin = i ? ends[i - 1] : 0, end = ends[i];
    return [=](In tensor) {
      TORCH_CHECK(tensor.dim() == 3 && begin <= end && end <= tensor.size(0), "the cumulative lengths ", ends,
                  " do not go with a TND tensor of shape ", tensor.sizes());
      return tensor.slice(0, begin, end).transpose(0, 1).unsqueeze(0);
    };
  };
  // Although the statistics have the shape [T, N, 8], each sequence's are stored head by head by default.
  const auto statistics = [queries = rows(options.query_ends), &options](In tensor) {
    const at::Tensor view = queries(tensor);
    return options.statistics_layout.empty() ? view.transpose(1, 2).view(view.sizes()) : view;
  };
  return {{}, rows(options.query_ends), rows(options.key_ends), statistics};
}

// For part `i` of `count`. Modes 7 and 8 are for a batch that was cut within its last sequence, or its first.
Visibility visibility_of(const Options& options, const Attention& a, size_t i, size_t count) {
  using enum Visibility::Mode;
  if (!options.mask.defined()) return {};
  const bool is_joined = options.layout == "TND";
  Visibility result{options.mask, options.sparse_mode, options.before, options.after};
  TORCH_CHECK(!is_joined || result.mode != kMaskAndPrefix, "sparse mode 5 does not go with the layout TND");
  if (result.mode == kMaskAndPrefix || result.mode == kPrefix) {
    const size_t sequences = is_joined ? count : a.query.size(0);
    TORCH_CHECK(is_joined ? options.prefix.size() >= sequences : options.prefix.size() == sequences, "sparse mode ",
                result.mode, " needs a prefix for each of the ", sequences, " sequences");
    result.prefix = is_joined ? options.prefix.slice(i, 1) : options.prefix;
  }
  if (result.mode == 7 && is_joined) result.mode = i + 1 == count ? kBand : kCausalBottomRight;
  if (result.mode == 8 && is_joined) result.mode = i == 0 ? kBand : kCausalTopLeft;
  // A full mask is sized for the longest sequence.
  if (is_joined && result.mode <= kMask)
    result.mask = options.mask.slice(-2, 0, a.query.size(2)).slice(-1, 0, a.key.size(2));
  return result;
}

void take_bias(Part& part, const Options& options, size_t i) {
  In bias = options.bias;
  const int64_t queries = part.attention.query.size(2);
  const bool is_joined = options.layout == "TND";
  const bool has_last_rows = bias.dim() == 4 && bias.size(2) == kCompressedBiasRows;
  if (!is_joined && !(has_last_rows && queries > kCompressedBiasRows)) {
    part.attention.bias = bias;
    return;
  }
  TORCH_CHECK(has_last_rows && bias.size(1) == options.heads && bias.size(3) >= queries &&
                  queries == part.attention.key.size(2) && options.mask.defined(),
              "a pse of shape ", bias.sizes(), " must be the last 1024 rows of an ALiBi bias, for causal attention ",
              "with as many keys as queries");
  part.compressed_bias = is_joined && bias.size(0) > 1 ? bias.narrow(0, static_cast<int64_t>(i), 1) : bias;
}

std::vector<Part> split(In query, In key, In value, const Options& options) {
  TORCH_CHECK(!options.padding_mask.defined(), note_gap("a padding mask is not simulated"));
  TORCH_CHECK(options.keep_probability == 1 || options.dropout_mask.defined(), "dropout needs a mask");
  TORCH_CHECK(!options.sink.defined() ||
                  (same(options.sink.sizes(), {options.heads}) && options.sink.scalar_type() == at::kFloat),
              "the sink must be float32, with one element for each head");
  std::vector<Part> parts;
  if (options.layout == "TND") {
    // Zeros at the end of both lists stand for sequences that are left out.
    size_t count = std::min(options.query_ends.size(), options.key_ends.size());
    while (count > 1 && options.query_ends[count - 1] == 0 && options.key_ends[count - 1] == 0) --count;
    const bool is_whole =
        count > 0 && options.query_ends[count - 1] == query.size(0) && options.key_ends[count - 1] == key.size(0);
    TORCH_CHECK(options.query_ends.size() == options.key_ends.size() && (is_whole || count < options.query_ends.size()),
                "TND needs as many cumulative query lengths as key lengths, and both must end at T");
    TORCH_CHECK(query.size(1) == options.heads, "the query does not have ", options.heads, " heads");
    for (size_t i = 0; i < count; ++i) parts.push_back(sequence(options, i));
  } else {
    TORCH_CHECK(options.query_ends.empty(), "sequence lengths go only with the layout TND");
    parts.push_back(padded_batch(query, key, options));
  }

  int64_t bits = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    Part& part = parts[i];
    Attention& a = part.attention;
    a = {part.like_query(query),   part.like_key(key), part.like_key(value), {}, {}, options.scale, {},
         options.keep_probability, options.sink};
    a.visibility = visibility_of(options, a, i, parts.size());
    if (options.bias.defined()) take_bias(part, options, i);
    a.check();
    part.first_bit = std::exchange(bits, bits + c10::multiply_integers(score_sizes(a)));
  }
  if (options.keep_probability < 1) expect_mask_for(options.dropout_mask, bits);
  return parts;
}

// With the dropout mask and the bias unpacked, which phase one must not do. ALiBi depends only on a key's distance.
const Attention& with_data(Part& part, const Options& options) {
  Attention& a = part.attention;
  if (In bias = part.compressed_bias; bias.defined()) {
    const at::Tensor positions = at::arange(a.query.size(2)),
                     distances = (positions.unsqueeze(1) - positions).clamp_min_(0);
    a.bias =
        bias.select(2, -1).index_select(2, (bias.size(3) - 1 - distances).view(-1)).unflatten(2, distances.sizes());
  }
  if (options.keep_probability == 1) return a;
  const Shape sizes = score_sizes(a);
  a.kept = unpack_mask(options.dropout_mask, part.first_bit, c10::multiply_integers(sizes)).view(sizes);
  return a;
}

// The rows of sequences that are left out get zeros.
void clear_if_partial(const Options& options, std::initializer_list<at::Tensor> outputs) {
  if (options.query_ends.empty() || options.query_ends.back() != 0) return;
  for (In out : outputs) out.zero_();
}

// The softmax maximum and sum, an output that is reserved, and the result.
Results forward_results(In query, In key, In value, const Options& options) {
  const Attention first = split(query, key, value, options)[0].attention;
  const Ints rows = leading(options.layout == "TND" ? query : first.query, 1);
  const Result statistic = shaped(concat(rows, kStatisticsWidth), bit(at::kFloat));
  return several(statistic, statistic, unwritten(), shaped(attended_sizes(query, key, value), query));
}

void forward(In query, In key, In value, const Options& options, In max, In sum, In out) {
  clear_if_partial(options, {max, sum, out});
  for (Part& part : split(query, key, value, options)) {
    with_data(part, options).forward(part.like_query(out), part.like_statistics(max), part.like_statistics(sum));
  }
}

Results backward_results(Call& call, In query, In key, In value, const Options& options, In grad, In max, In sum,
                         In output) {
  const Results saved = forward_results(query, key, value, options);
  for (In statistic : {max, sum}) expect_shape(call, statistic, saved[0].sizes);
  for (In result : {grad, output}) expect_shape(call, result, saved[3].sizes);
  return several(query, key, value, options.bias.defined() ? Result(options.bias) : unwritten());
}

void backward(In query, In key, In value, const Options& options, In grad, In max, In sum, In output, In grad_query,
              In grad_key, In grad_value, In grad_bias, In grad_sink = {}) {
  clear_if_partial(options, {grad_query, grad_key, grad_value});
  for (In sum_of_parts : {grad_bias, grad_sink}) {
    if (sum_of_parts.defined()) sum_of_parts.zero_();
  }
  for (Part& part : split(query, key, value, options)) {
    with_data(part, options)
        .backward(part.like_query(grad), part.like_query(output), part.like_statistics(max), part.like_statistics(sum),
                  part.like_query(grad_query), part.like_key(grad_key), part.like_key(grad_value),
                  options.bias.defined() && !part.compressed_bias.defined() ? grad_bias : at::Tensor(), grad_sink);
  }
}

// What the later versions add, and no sink or layout needs.
struct Extras {
  Ints query_starts, key_starts;
  int64_t bias_type;
  at::Tensor query_rope = {}, key_rope = {};

  void refuse(Call& call) const {
    const auto is_given = [](Ints starts) { return std::ranges::count(starts, 0) != std::ssize(starts); };
    expect_absent({{"a start index", is_given(query_starts) || is_given(key_starts)},
                   {"a pse_type other than 1", bias_type != 1}});
    expect_absent(call, {query_rope, key_rope});
  }
};

Results sink_results(Call& call, In query, In key, In value, const Options& options, const Extras& extras) {
  extras.refuse(call);
  return forward_results(query, key, value, options);
}

// For TND, the gradients of the query and the key are each followed by one for their rope.
Results sink_gradients(Call& call, In query, In key, In value, const Options& options, const Extras& extras, In grad,
                       In max, In sum, In output) {
  extras.refuse(call);
  Results results = backward_results(call, query, key, value, options, grad, max, sum, output);
  if (options.layout == "TND") {
    for (const int position : {1, 3}) results.insert(results.begin() + position, unwritten());
  }
  results.push_back(options.sink.defined() ? Result(options.sink) : unwritten());
  return results;
}

}  // namespace

// The parameters of these names, with the cumulative lengths of a TND call, and then any sink and layout.
#define OPTIONS(query_ends, key_ends, ...)                                                                             \
  (Options{pse, dropout_mask, padding_mask, atten_mask, prefix, query_ends, key_ends, scale, keep_prob, before, after, \
           heads, layout, sparse_mode, __VA_ARGS__})

// The page: `precision` only makes a card more exact for a row that sees no key, and `reserved` is not used.
SIM_FUSED_OP(aclnnFlashAttentionScore,
             (In query, In key, In value, OptionalIn pse, OptionalIn dropout_mask, OptionalIn padding_mask,
              OptionalIn atten_mask, Ints prefix, double scale, double keep_prob, int64_t before, int64_t after,
              int64_t heads, Text layout, Ignored<int64_t> precision, int64_t sparse_mode, Out max, Out sum,
              OptionalOut reserved, Out out),
             forward_results(query, key, value, OPTIONS({}, {})),
             forward(query, key, value, OPTIONS({}, {}), max, sum, out));
SIM_FUSED_OP(aclnnFlashAttentionScoreGrad,
             (In query, In key, In value, In grad, OptionalIn pse, OptionalIn dropout_mask, OptionalIn padding_mask,
              OptionalIn atten_mask, In max, In sum, Ignored<OptionalIn> reserved, In output, Ints prefix, double scale,
              double keep_prob, int64_t before, int64_t after, int64_t heads, Text layout, Ignored<int64_t> precision,
              int64_t sparse_mode, Out grad_query, Out grad_key, Out grad_value, OptionalOut grad_pse),
             backward_results(call, query, key, value, OPTIONS({}, {}), grad, max, sum, output),
             backward(query, key, value, OPTIONS({}, {}), grad, max, sum, output, grad_query, grad_key, grad_value,
                      grad_pse));
SIM_FUSED_OP(aclnnFlashAttentionVarLenScore,
             (In query, In key, In value, OptionalIn pse, OptionalIn dropout_mask, OptionalIn padding_mask,
              OptionalIn atten_mask, Ints prefix, Ints query_ends, Ints key_ends, double scale, double keep_prob,
              int64_t before, int64_t after, int64_t heads, Text layout, Ignored<int64_t> precision,
              int64_t sparse_mode, Out max, Out sum, OptionalOut reserved, Out out),
             forward_results(query, key, value, OPTIONS(query_ends, key_ends)),
             forward(query, key, value, OPTIONS(query_ends, key_ends), max, sum, out));
SIM_FUSED_OP(aclnnFlashAttentionUnpaddingScoreGrad,
             (In query, In key, In value, In grad, OptionalIn pse, OptionalIn dropout_mask, OptionalIn padding_mask,
              OptionalIn atten_mask, In max, In sum, Ignored<OptionalIn> reserved, In output, Ints prefix,
              Ints query_ends, Ints key_ends, double scale, double keep_prob, int64_t before, int64_t after,
              int64_t heads, Text layout, Ignored<int64_t> precision, int64_t sparse_mode, Out grad_query, Out grad_key,
              Out grad_value, OptionalOut grad_pse),
             backward_results(call, query, key, value, OPTIONS(query_ends, key_ends), grad, max, sum, output),
             backward(query, key, value, OPTIONS(query_ends, key_ends), grad, max, sum, output, grad_query, grad_key,
                      grad_value, grad_pse));

// With a layout for the statistics.
SIM_FUSED_OP(aclnnFlashAttentionVarLenScoreV4,
             (In query, In key, In value, OptionalIn pse, OptionalIn dropout_mask, OptionalIn padding_mask,
              OptionalIn atten_mask, Ints prefix, Ints query_ends, Ints key_ends, double scale, double keep_prob,
              int64_t before, int64_t after, int64_t heads, Text layout, Ignored<int64_t> precision,
              int64_t sparse_mode, Text softmax_layout, Out max, Out sum, OptionalOut reserved, Out out),
             forward_results(query, key, value, OPTIONS(query_ends, key_ends, {}, softmax_layout)),
             forward(query, key, value, OPTIONS(query_ends, key_ends, {}, softmax_layout), max, sum, out));
SIM_FUSED_OP(aclnnFlashAttentionUnpaddingScoreGradV4,
             (In query, In key, In value, In grad, OptionalIn pse, OptionalIn dropout_mask, OptionalIn padding_mask,
              OptionalIn atten_mask, In max, In sum, Ignored<OptionalIn> reserved, In output, Ints prefix,
              Ints query_ends, Ints key_ends, double scale, double keep_prob, int64_t before, int64_t after,
              int64_t heads, Text layout, Ignored<int64_t> precision, int64_t sparse_mode, Out grad_query, Out grad_key,
              Out grad_value, OptionalOut grad_pse, Text softmax_layout),
             backward_results(call, query, key, value, OPTIONS(query_ends, key_ends, {}, softmax_layout), grad, max,
                              sum, output),
             backward(query, key, value, OPTIONS(query_ends, key_ends, {}, softmax_layout), grad, max, sum, output,
                      grad_query, grad_key, grad_value, grad_pse));

// With a sink.
SIM_FUSED_OP(aclnnFlashAttentionScoreV3,
             (In query, In key, In value, OptionalIn pse, OptionalIn dropout_mask, OptionalIn padding_mask,
              OptionalIn atten_mask, OptionalIn sink, Ints prefix, Ints query_starts, Ints key_starts, double scale,
              double keep_prob, int64_t before, int64_t after, int64_t heads, Text layout, Ignored<int64_t> precision,
              int64_t sparse_mode, int64_t pse_type, Out max, Out sum, OptionalOut reserved, Out out),
             sink_results(call, query, key, value, OPTIONS({}, {}, sink), {query_starts, key_starts, pse_type}),
             forward(query, key, value, OPTIONS({}, {}, sink), max, sum, out));
SIM_FUSED_OP(aclnnFlashAttentionScoreGradV3,
             (In query, In key, In value, In grad, OptionalIn pse, OptionalIn dropout_mask, OptionalIn padding_mask,
              OptionalIn atten_mask, In max, In sum, Ignored<OptionalIn> reserved, In output, OptionalIn sink,
              Ints prefix, Ints query_starts, Ints key_starts, double scale, double keep_prob, int64_t before,
              int64_t after, int64_t heads, Text layout, Ignored<int64_t> precision, int64_t sparse_mode,
              int64_t pse_type, Out grad_query, Out grad_key, Out grad_value, OptionalOut grad_pse,
              OptionalOut grad_sink),
             sink_gradients(call, query, key, value, OPTIONS({}, {}, sink), {query_starts, key_starts, pse_type}, grad,
                            max, sum, output),
             backward(query, key, value, OPTIONS({}, {}, sink), grad, max, sum, output, grad_query, grad_key,
                      grad_value, grad_pse, grad_sink));
SIM_FUSED_OP(aclnnFlashAttentionVarLenScoreV5,
             (In query, OptionalIn query_rope, In key, OptionalIn key_rope, In value, OptionalIn pse,
              OptionalIn dropout_mask, OptionalIn padding_mask, OptionalIn atten_mask, OptionalIn sink, Ints prefix,
              Ints query_ends, Ints key_ends, Ints query_starts, Ints key_starts, double scale, double keep_prob,
              int64_t before, int64_t after, int64_t heads, Text layout, Ignored<int64_t> precision,
              int64_t sparse_mode, int64_t pse_type, Text softmax_layout, Out max, Out sum, OptionalOut reserved,
              Out out),
             sink_results(call, query, key, value, OPTIONS(query_ends, key_ends, sink, softmax_layout),
                          {query_starts, key_starts, pse_type, query_rope, key_rope}),
             forward(query, key, value, OPTIONS(query_ends, key_ends, sink, softmax_layout), max, sum, out));
SIM_FUSED_OP(aclnnFlashAttentionUnpaddingScoreGradV5,
             (In query, OptionalIn query_rope, In key, OptionalIn key_rope, In value, In grad, OptionalIn pse,
              OptionalIn dropout_mask, OptionalIn padding_mask, OptionalIn atten_mask, In max, In sum,
              Ignored<OptionalIn> reserved, In output, OptionalIn sink, Ints prefix, Ints query_ends, Ints key_ends,
              Ints query_starts, Ints key_starts, double scale, double keep_prob, int64_t before, int64_t after,
              int64_t heads, Text layout, Ignored<int64_t> precision, int64_t sparse_mode, int64_t pse_type,
              Text softmax_layout, Out grad_query, OptionalOut grad_query_rope, Out grad_key, OptionalOut grad_key_rope,
              Out grad_value, OptionalOut grad_pse, OptionalOut grad_sink),
             sink_gradients(call, query, key, value, OPTIONS(query_ends, key_ends, sink, softmax_layout),
                            {query_starts, key_starts, pse_type, query_rope, key_rope}, grad, max, sum, output),
             backward(query, key, value, OPTIONS(query_ends, key_ends, sink, softmax_layout), grad, max, sum, output,
                      grad_query, grad_key, grad_value, grad_pse, grad_sink));

}  // namespace npusim
