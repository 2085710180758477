// Writing and reading the paged cache of keys and values.
#include "sim/ops/fused/define.h"

namespace npusim {
namespace {

// As [blocks, tokens of a block, ..., ...], where the last two dimensions hold a token's features. The NZ layout has
// those in pieces, with the tokens between them.
at::Tensor by_token(In cache, Text mode) {
  TORCH_CHECK(mode.empty() || mode == "Norm" || mode == "PA_NZ",
              note_gap("the cache mode '", mode, "' is not simulated; Norm and PA_NZ are"));
  TORCH_CHECK(cache.dim() == 4 && cache.size(1) > 0 && cache.size(2) > 0, "a cache has shape ", cache.sizes(),
              " where 4 dimensions are needed");
  return mode == "PA_NZ" ? cache.transpose(1, 2) : cache;
}

void expect_tokens_of(Call& call, In tokens, In cache, Text mode) {
  if (mode == "PA_NZ") call.accept_private_format(cache);
  const at::Tensor pages = by_token(cache, mode);
  expect_rank(call, tokens, 2, 3);
  TORCH_CHECK(c10::multiply_integers(tokens.sizes().slice(1)) == pages.size(2) * pages.size(3) &&
                  tokens.dtype() == cache.dtype(),
              call.describe(tokens), " is ", dtype_name(tokens.scalar_type()), " of shape ", tokens.sizes(),
              ", but a token of the cache is ", dtype_name(cache.scalar_type()), " of shape ", pages.sizes().slice(2),
              " in the mode '", mode, "'");
}

Results scatter_results(Call& call, In key, In key_cache, In slots, In value, In value_cache, Text mode,
                        Ins compression, Text scatter_mode, Ints strides, Ints offsets) {
  expect_absent(call, compression);
  expect_absent({{"a scatter_mode", !scatter_mode.empty() && scatter_mode != "None"},
                 {"a stride other than 1", std::ranges::count(strides, 1) != std::ssize(strides)},
                 {"an offset other than 0", std::ranges::count(offsets, 0) != std::ssize(offsets)}});
  for (const auto& [tokens, cache] : {std::pair(key, key_cache), std::pair(value, value_cache)}) {
    expect_tokens_of(call, tokens, cache, mode);
    expect_shape(call, slots, tokens.size(0));
  }
  return several(key_cache, value_cache);
}

// A negative slot marks a token that is only padding.
void scatter_tokens(In tokens, In cache, In slots, Text mode) {
  at::Tensor pages = by_token(cache, mode);
  const at::Tensor kept = slots.ge(0), places = slots.index({kept}).to(at::kLong);
  pages.index_put_({places.div(pages.size(1), "floor"), places.remainder(pages.size(1))},
                   tokens.index({kept}).reshape({places.numel(), pages.size(2), pages.size(3)}));
}

Results gather_results(Call& call, In key_cache, In value_cache, In table, In lengths, In key, In value, In starts,
                       Text mode, bool are_totals) {
  expect_rank(call, table, 2, 2);
  expect_shape(call, lengths, table.size(0) + are_totals);
  expect_shape(call, starts, table.size(0));
  expect_tokens_of(call, key, key_cache, mode);
  expect_tokens_of(call, value, value_cache, mode);
  return several(key, shaped(with_size(value.sizes(), 0, key.size(0)), value));
}

// Lays sequences end to end, as far as the output goes. A block that the table or the cache lacks reads as zeros.
void gather_tokens(In cache, In table, In lengths, In starts, Text mode, In out) {
  const at::Tensor pages = by_token(cache, mode);
  TORCH_CHECK(lengths.ge(0).all().item<bool>(), "a sequence has a negative length");
  const at::Tensor ends = lengths.cumsum(0);
  const at::Tensor token = at::arange(std::min(lengths.sum().item<int64_t>(), out.size(0)));
  const at::Tensor sequence = at::searchsorted(ends, token, false, /*right=*/true);
  const at::Tensor position = token - (ends - lengths).index({sequence});
  const at::Tensor column = position.div(pages.size(1), "floor");
  if (starts.defined()) column.add_(starts.index({sequence}).div(pages.size(1), "floor"));
  const at::Tensor block = table.index({sequence, column.clamp(0, table.size(1) - 1)}).to(at::kLong);
  const at::Tensor absent = column.lt(0) | column.ge(table.size(1)) | block.lt(0) | block.ge(pages.size(0));
  const at::Tensor rows = pages.index({block.masked_fill(absent, 0), position.remainder(pages.size(1))});
  const at::Tensor filled = out.narrow(0, 0, token.numel());
  store(filled, rows.masked_fill_(absent.view({-1, 1, 1}), 0).reshape(filled.sizes()));
}

}  // namespace

SIM_FUSED_OP(aclnnScatterPaKvCache,
             (Copied<In> key, Copied<InOut> key_cache, Index slots, Copied<In> value, Copied<InOut> value_cache,
              OptionalIn compress_lens, OptionalIn compress_seq_offsets, OptionalIn seq_lens, Text cache_mode,
              Text scatter_mode, Ints strides, Ints offsets),
             scatter_results(call, key, key_cache, slots, value, value_cache, cache_mode,
                             {compress_lens, compress_seq_offsets, seq_lens}, scatter_mode, strides, offsets),
             scatter_tokens(key, key_cache, slots, cache_mode);
             scatter_tokens(value, value_cache, slots, cache_mode));
SIM_FUSED_OP(aclnnGatherPaKvCache,
             (Copied<In> key_cache, Copied<In> value_cache, Index block_table, Index lengths, Copied<InOut> key,
              Copied<InOut> value, OptionalIn starts, Text cache_mode, bool are_totals),
             gather_results(call, key_cache, value_cache, block_table, lengths, key, value, starts, cache_mode,
                            are_totals),
             const at::Tensor counts = are_totals ? lengths.diff() : lengths;
             gather_tokens(key_cache, block_table, counts, starts, cache_mode, key);
             gather_tokens(value_cache, block_table, counts, starts, cache_mode, value));

}  // namespace npusim
