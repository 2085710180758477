// Merges attention over two blocks of keys, as context parallelism does at each step around its ring.
#include "sim/ops/fused/define.h"

namespace npusim {
namespace {

// Each statistic of a softmax is repeated this often.
constexpr int64_t kRingRepeats = 8;

Results ring_results(Call& call, In prev_out, In cur_out, Ins statistics, In lengths, Text layout,
                     Text softmax_layout) {
  TORCH_CHECK(layout == "SBH" || layout == "TND", "input_layout is '", layout, "'; it accepts SBH or TND");
  const bool is_packed = layout == "TND";
  TORCH_CHECK(!is_packed || softmax_layout == "TND" || softmax_layout.empty(),
              note_gap("a TND input whose statistics are in the layout ", softmax_layout, " is not simulated"));
  TORCH_CHECK(is_packed || softmax_layout != "TND", "the statistics are in the TND layout, but the input is not");
  TORCH_CHECK(!is_packed || lengths.defined(), "the layout TND needs actual_seq_qlen");
  // Statistics in the TND layout go with the tokens one by one, wherever a sequence ends.
  if (!is_packed || softmax_layout == "TND") call.leave_unread(lengths);
  expect_rank(call, prev_out, 3, 3);
  expect_shape(call, cur_out, prev_out.sizes());
  expect_rank(call, statistics[0], is_packed ? 3 : 4, is_packed ? 3 : 4);
  const int64_t heads = is_packed ? prev_out.size(1) : statistics[0].size(1);
  TORCH_CHECK(is_packed || (heads > 0 && prev_out.size(2) % heads == 0), prev_out.size(2), " features do not make ",
              heads, " heads");
  const Shape sizes = is_packed ? Shape{prev_out.size(0), heads, kRingRepeats}
                                : Shape{prev_out.size(1), heads, prev_out.size(0), kRingRepeats};
  for (In each : statistics) expect_shape(call, each, sizes);
  return several(prev_out, statistics[0], statistics[0]);
}

// Unless told otherwise, attention lays out a packed input's statistics one sequence after another, each by heads.
at::Tensor statistics_by_token(In statistics, In ends) {
  const int64_t tokens = statistics.size(0), heads = statistics.size(1);
  const at::Tensor flat = statistics.flatten(), by_token = at::empty_like(statistics);
  int64_t begin = 0;
  for (In item : ends.flatten().unbind()) {
    const int64_t end = item.item<int64_t>();
    TORCH_CHECK(end >= begin && end <= tokens, "actual_seq_qlen has ", end, " where it must have from ", begin, " to ",
                tokens);
    by_token.slice(0, begin, end)
        .copy_(flat.slice(0, begin * heads, end * heads).view({heads, end - begin}).t().unsqueeze(-1));
    begin = end;
  }
  TORCH_CHECK(begin == tokens, "actual_seq_qlen must end with the number of tokens, ", tokens);
  return by_token;
}

// `ends` is defined if the statistics go by sequence.
void merge_ring(In prev_out, In prev_max, In prev_sum, In cur_out, In cur_max, In cur_sum, bool is_packed, In ends,
                In out, In out_max, In out_sum) {
  const at::Tensor highest = at::maximum(prev_max, cur_max);
  const at::Tensor prev_weight = prev_sum * (prev_max - highest).exp();
  const at::Tensor cur_weight = cur_sum * (cur_max - highest).exp();
  const at::Tensor total = prev_weight + cur_weight;
  const auto share_of = [&](In part, In weight) {
    const at::Tensor share = (weight / total).narrow(-1, 0, 1);
    if (is_packed) return wide(part) * (ends.defined() ? statistics_by_token(share, ends) : share);
    return (wide(part).unflatten(2, {share.size(1), part.size(2) / share.size(1)}) * share.permute({2, 0, 1, 3}))
        .flatten(2);
  };
  store(out, share_of(prev_out, prev_weight) + share_of(cur_out, cur_weight));
  store(out_max, highest);
  store(out_sum, total);
}

}  // namespace

SIM_FUSED_OP(aclnnRingAttentionUpdateV2,
             (In prev_out, In prev_max, In prev_sum, In cur_out, In cur_max, In cur_sum, OptionalIn actual_seq_qlen,
              Text layout, Text softmax_layout, Out out, Out out_max, Out out_sum),
             ring_results(call, prev_out, cur_out, {prev_max, prev_sum, cur_max, cur_sum}, actual_seq_qlen, layout,
                          softmax_layout),
             merge_ring(prev_out, prev_max, prev_sum, cur_out, cur_max, cur_sum, layout == "TND",
                        softmax_layout.empty() ? at::Tensor(actual_seq_qlen) : at::Tensor(), out, out_max, out_sum));

}  // namespace npusim
