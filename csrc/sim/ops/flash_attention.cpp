// Flash attention for training, on padded batches and on sequences laid end to end (TND).
#include "sim/ops/attention.h"
#include "sim/ops/random_bits.h"

namespace npusim {
namespace {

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
};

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

  int64_t first_bit = 0;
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
    if (options.keep_probability == 1 || is_dry_run()) continue;
    const std::array shape{a.query.size(0), a.query.size(1), a.query.size(2), a.key.size(2)};
    a.kept = unpack_mask(options.dropout_mask, first_bit, c10::multiply_integers(shape)).view(shape);
    first_bit += a.kept.numel();
  }
  return parts;
}

void variable_forward(In query, In key, In value, OptionalIn bias, OptionalIn dropout_mask, OptionalIn padding_mask,
                      OptionalIn mask, Ints prefix, Ints query_ends, Ints key_ends, double scale, double keep,
                      int64_t before, int64_t after, int64_t heads, Text layout, int64_t /*precision*/,
                      int64_t sparse_mode, Out max, Out sum, OptionalOut /*reserved*/, Out y) {
  const Options options{bias,  dropout_mask, padding_mask, mask,  prefix, query_ends, key_ends,
                        scale, keep,         before,       after, heads,  layout,     sparse_mode};
  for (const Part& part : split(query, key, value, options)) {
    const at::Tensor row_max = part.like_statistics(max), row_sum = part.like_statistics(sum);
    part.attention.check_statistic(row_max);
    part.attention.check_statistic(row_sum);
    if (!is_dry_run()) part.attention.forward(part.like_query(y), row_max, row_sum);
  }
}

void forward(In query, In key, In value, OptionalIn bias, OptionalIn dropout_mask, OptionalIn padding_mask,
             OptionalIn mask, Ints prefix, double scale, double keep, int64_t before, int64_t after, int64_t heads,
             Text layout, int64_t precision, int64_t sparse_mode, Out max, Out sum, OptionalOut reserved, Out y) {
  variable_forward(query, key, value, bias, dropout_mask, padding_mask, mask, prefix, {}, {}, scale, keep, before,
                   after, heads, layout, precision, sparse_mode, max, sum, reserved, y);
}

void variable_backward(In query, In key, In value, In dy, OptionalIn bias, OptionalIn dropout_mask,
                       OptionalIn padding_mask, OptionalIn mask, In max, In sum, OptionalIn /*reserved*/, In y,
                       Ints prefix, Ints query_ends, Ints key_ends, double scale, double keep, int64_t before,
                       int64_t after, int64_t heads, Text layout, int64_t /*precision*/, int64_t sparse_mode,
                       Out dquery, Out dkey, Out dvalue, OptionalOut dbias) {
  const Options options{bias,  dropout_mask, padding_mask, mask,  prefix, query_ends, key_ends,
                        scale, keep,         before,       after, heads,  layout,     sparse_mode};
  for (const Part& part : split(query, key, value, options)) {
    if (is_dry_run()) continue;
    part.attention.backward(part.like_query(dy), part.like_query(y), part.like_statistics(max),
                            part.like_statistics(sum), part.like_query(dquery), part.like_key(dkey),
                            part.like_key(dvalue), bias.defined() ? dbias : at::Tensor());
  }
}

void backward(In query, In key, In value, In dy, OptionalIn bias, OptionalIn dropout_mask, OptionalIn padding_mask,
              OptionalIn mask, In max, In sum, OptionalIn reserved, In y, Ints prefix, double scale, double keep,
              int64_t before, int64_t after, int64_t heads, Text layout, int64_t precision, int64_t sparse_mode,
              Out dquery, Out dkey, Out dvalue, OptionalOut dbias) {
  variable_backward(query, key, value, dy, bias, dropout_mask, padding_mask, mask, max, sum, reserved, y, prefix, {},
                    {}, scale, keep, before, after, heads, layout, precision, sparse_mode, dquery, dkey, dvalue, dbias);
}

}  // namespace

SIM_OP(aclnnFlashAttentionScore, dry_run, forward);
SIM_OP(aclnnFlashAttentionScoreGrad, dry_run, backward);
SIM_OP(aclnnFlashAttentionVarLenScore, dry_run, variable_forward);
SIM_OP(aclnnFlashAttentionUnpaddingScoreGrad, dry_run, variable_backward);

}  // namespace npusim
