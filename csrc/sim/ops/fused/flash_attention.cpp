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
};

// One padded batch, or one of the sequences laid end to end.
struct Part {
  Attention attention;
  std::function<at::Tensor(In)> like_query, like_key, like_statistics;
  int64_t first_bit = 0;  // of the dropout mask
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
  // Although the statistics have the shape [T, N, 8], each sequence's are stored head by head.
  const auto statistics = [queries = rows(options.query_ends)](In tensor) {
    const at::Tensor view = queries(tensor);
    return view.transpose(1, 2).view(view.sizes());
  };
  return {{}, rows(options.query_ends), rows(options.key_ends), statistics};
}

std::vector<Part> split(In query, In key, In value, const Options& options) {
  TORCH_CHECK(!options.padding_mask.defined(), "a padding mask is not simulated");
  TORCH_CHECK(options.prefix.empty(), "prefix attention is not simulated");
  TORCH_CHECK(options.keep_probability == 1 || options.dropout_mask.defined(), "dropout needs a mask");
  std::vector<Part> parts;
  if (options.layout == "TND") {
    TORCH_CHECK(!options.query_ends.empty() && options.query_ends.size() == options.key_ends.size() &&
                    options.query_ends.back() == query.size(0) && options.key_ends.back() == key.size(0),
                "TND needs as many cumulative query lengths as key lengths, and both must end at T");
    TORCH_CHECK(query.size(1) == options.heads, "the query does not have ", options.heads, " heads");
    TORCH_CHECK(!options.bias.defined(), "a pse is not simulated with TND");
    for (size_t i = 0; i < options.query_ends.size(); ++i) parts.push_back(sequence(options, i));
  } else {
    TORCH_CHECK(options.query_ends.empty(), "sequence lengths go only with the layout TND");
    parts.push_back(padded_batch(query, key, options));
  }

  int64_t bits = 0;
  for (Part& part : parts) {
    Attention& a = part.attention;
    a = {part.like_query(query),
         part.like_key(key),
         part.like_key(value),
         options.bias,
         {options.mask, options.sparse_mode, options.before, options.after},
         options.scale,
         {},
         options.keep_probability};
    // A full mask is sized for the longest sequence.
    if (options.layout == "TND" && options.mask.defined() && options.sparse_mode <= Visibility::kMask) {
      a.visibility.mask = options.mask.slice(-2, 0, a.query.size(2)).slice(-1, 0, a.key.size(2));
    }
    a.check();
    part.first_bit = std::exchange(bits, bits + c10::multiply_integers(score_sizes(a)));
  }
  if (options.keep_probability < 1) expect_mask_for(options.dropout_mask, bits);
  return parts;
}

// With the dropout mask unpacked, which phase one must not do.
const Attention& with_dropout(Part& part, const Options& options) {
  Attention& a = part.attention;
  if (options.keep_probability == 1) return a;
  const Shape sizes = score_sizes(a);
  a.kept = unpack_mask(options.dropout_mask, part.first_bit, c10::multiply_integers(sizes)).view(sizes);
  return a;
}

// The softmax maximum and sum, an output that is reserved, and the result.
Results forward_results(In query, In key, In value, const Options& options) {
  const Attention first = split(query, key, value, options)[0].attention;
  const Ints rows = leading(options.layout == "TND" ? query : first.query, 1);
  const Result statistic = shaped(concat(rows, kStatisticsWidth), bit(at::kFloat));
  return several(statistic, statistic, unwritten(), shaped(attended_sizes(query, key, value), query));
}

void forward(In query, In key, In value, const Options& options, In max, In sum, In out) {
  for (Part& part : split(query, key, value, options)) {
    with_dropout(part, options).forward(part.like_query(out), part.like_statistics(max), part.like_statistics(sum));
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
              In grad_key, In grad_value, In grad_bias) {
  for (Part& part : split(query, key, value, options)) {
    with_dropout(part, options)
        .backward(part.like_query(grad), part.like_query(output), part.like_statistics(max), part.like_statistics(sum),
                  part.like_query(grad_query), part.like_key(grad_key), part.like_key(grad_value),
                  options.bias.defined() ? grad_bias : at::Tensor());
  }
}

}  // namespace

// The parameters of these names, with the cumulative lengths of a TND call.
#define OPTIONS(query_ends, key_ends)                                                                                  \
  (Options{pse, dropout_mask, padding_mask, atten_mask, prefix, query_ends, key_ends, scale, keep_prob, before, after, \
           heads, layout, sparse_mode})

SIM_OP(aclnnFlashAttentionScore,
       (In query, In key, In value, OptionalIn pse, OptionalIn dropout_mask, OptionalIn padding_mask,
        OptionalIn atten_mask, Ints prefix, double scale, double keep_prob, int64_t before, int64_t after,
        int64_t heads, Text layout, int64_t precision, int64_t sparse_mode, Out max, Out sum, OptionalOut reserved,
        Out out),
       forward_results(query, key, value, OPTIONS({}, {})), forward(query, key, value, OPTIONS({}, {}), max, sum, out));
SIM_OP(aclnnFlashAttentionScoreGrad,
       (In query, In key, In value, In grad, OptionalIn pse, OptionalIn dropout_mask, OptionalIn padding_mask,
        OptionalIn atten_mask, In max, In sum, OptionalIn reserved, In output, Ints prefix, double scale,
        double keep_prob, int64_t before, int64_t after, int64_t heads, Text layout, int64_t precision,
        int64_t sparse_mode, Out grad_query, Out grad_key, Out grad_value, OptionalOut grad_pse),
       backward_results(call, query, key, value, OPTIONS({}, {}), grad, max, sum, output),
       backward(query, key, value, OPTIONS({}, {}), grad, max, sum, output, grad_query, grad_key, grad_value,
                grad_pse));
SIM_OP(aclnnFlashAttentionVarLenScore,
       (In query, In key, In value, OptionalIn pse, OptionalIn dropout_mask, OptionalIn padding_mask,
        OptionalIn atten_mask, Ints prefix, Ints query_ends, Ints key_ends, double scale, double keep_prob,
        int64_t before, int64_t after, int64_t heads, Text layout, int64_t precision, int64_t sparse_mode, Out max,
        Out sum, OptionalOut reserved, Out out),
       forward_results(query, key, value, OPTIONS(query_ends, key_ends)),
       forward(query, key, value, OPTIONS(query_ends, key_ends), max, sum, out));
SIM_OP(aclnnFlashAttentionUnpaddingScoreGrad,
       (In query, In key, In value, In grad, OptionalIn pse, OptionalIn dropout_mask, OptionalIn padding_mask,
        OptionalIn atten_mask, In max, In sum, OptionalIn reserved, In output, Ints prefix, Ints query_ends,
        Ints key_ends, double scale, double keep_prob, int64_t before, int64_t after, int64_t heads, Text layout,
        int64_t precision, int64_t sparse_mode, Out grad_query, Out grad_key, Out grad_value, OptionalOut grad_pse),
       backward_results(call, query, key, value, OPTIONS(query_ends, key_ends), grad, max, sum, output),
       backward(query, key, value, OPTIONS(query_ends, key_ends), grad, max, sum, output, grad_query, grad_key,
                grad_value, grad_pse));

}  // namespace npusim
