#include "sim/ops/attention.h"

namespace npusim {
namespace {

constexpr int64_t kCompressedMaskSize = 2048;

// Scores are computed for this many elements at a time, so that long sequences need little memory.
constexpr int64_t kScoreBudget = int64_t{1} << 22;

// A run of queries. ATen's CPU flash kernel is no use here: it has no dropout, and hides the softmax statistics.
struct Rows {
  int64_t first;
  int64_t count;

  at::Tensor of(const at::Tensor& tensor) const {
    return tensor.size(-2) == 1 || tensor.size(-2) == count ? tensor : tensor.narrow(-2, first, count);
  }
};

std::vector<Rows> split_rows(const Attention& a) {
  const int64_t queries = a.query.size(2);
  const int64_t per_row = std::max<int64_t>(a.query.size(0) * a.query.size(1) * a.key.size(2), 1);
  const int64_t step = std::max<int64_t>(kScoreBudget / per_row, 16);
  std::vector<Rows> runs;
  for (int64_t first = 0; first < queries; first += step) runs.push_back({first, std::min(step, queries - first)});
  return runs;
}

// Keys or values, with a copy of each head for every query head that shares it.
at::Tensor for_each_head(const at::Tensor& tensor, int64_t heads) {
  if (tensor.size(1) != heads) return wide(tensor).repeat_interleave(heads / tensor.size(1), 1);
  return at::isReducedFloatingType(tensor.scalar_type())
             ? tensor.to(at::kFloat, false, false, at::MemoryFormat::Contiguous)
             : tensor.contiguous();
}

at::Tensor sum_shared_heads(const at::Tensor& grad, int64_t heads) {
  return grad.size(1) == heads ? grad : grad.unflatten(1, {heads, -1}).sum(2);
}

at::Tensor as_batch(const at::Tensor& tensor) {
  const std::array sizes{tensor.size(0) * tensor.size(1), tensor.size(2), tensor.size(3)};
  return at::cpu::view(tensor.contiguous(), sizes);
}

// Of two tensors that are [batch, heads, rows, columns].
at::Tensor product(const at::Tensor& a, const at::Tensor& b, bool transposed = false, double scale = 1) {
  const at::Tensor result = at::cpu::empty({a.size(0), a.size(1), a.size(2), b.size(3 - transposed)}, a.options());
  at::Tensor flat = as_batch(result);
  at::cpu::baddbmm_out(flat, flat, as_batch(a), transposed ? as_batch(b).mT() : as_batch(b), 0, scale);
  return result;
}

at::Tensor scores(const Attention& a, const at::Tensor& query, const at::Tensor& key, Rows rows) {
  const at::Tensor result = product(query, key, /*transposed=*/true, a.scale);
  if (a.bias.defined()) result.add_(rows.of(a.bias), a.scale);
  const at::Tensor hidden = a.visibility.hidden(rows.first, rows.count, a.query.size(2), key.size(2));
  // Adding is vectorised, and masked_fill_ is not.
  if (hidden.defined()) result.add_(at::zeros(hidden.sizes(), result.options()).masked_fill_(hidden, -INFINITY));
  return result;
}

at::Tensor dropped(const Attention& a, const at::Tensor& weights, Rows rows) {
  return a.kept.defined() ? rows.of(a.kept).view(at::kByte).to(weights.dtype()).mul_(weights).div_(a.keep_probability)
                          : weights;
}

}  // namespace

void Visibility::check(int64_t queries, int64_t keys) const {
  TORCH_CHECK(mode >= kMaskAndBand && mode <= kBand, "sparse mode ", mode, " is not simulated; 0 to 4 are");
  TORCH_CHECK(mask.defined() || mode == kMaskAndBand, "sparse mode ", mode, " needs an attention mask");
  if (!mask.defined()) return;
  TORCH_CHECK(mask.dim() >= 2 && mask.dim() <= 4 && mask.itemsize() == 1,
              "the attention mask must be bool or uint8, with 2 to 4 dimensions");
  if (mode >= kCausalTopLeft) queries = keys = kCompressedMaskSize;
  TORCH_CHECK((mask.size(-2) == queries || mask.size(-2) == 1) && mask.size(-1) == keys, "sparse mode ", mode,
              " needs an attention mask that ends in [", queries, ", ", keys, "], not one of shape ", mask.sizes());
}

at::Tensor Visibility::hidden(int64_t first, int64_t count, int64_t queries, int64_t keys) const {
  if (!mask.defined()) return {};
  const auto outside = [&](int64_t diagonal, int64_t left, int64_t right) {
    const int64_t far = queries + keys;
    const at::Tensor all = at::ones({count, keys}, at::kBool);
    return all.triu(first + diagonal + std::min(right, far) + 1) | all.tril(first + diagonal - std::min(left, far) - 1);
  };
  switch (mode) {
    case kCausalTopLeft:
      return outside(0, INT32_MAX, 0);
    case kCausalBottomRight:
      return outside(keys - queries, INT32_MAX, 0);
    case kBand:
      return outside(keys - queries, before, after);
    default:
      const at::Tensor given = Rows{first, count}.of(mask.dim() == 3 ? mask.unsqueeze(1) : mask).to(at::kBool);
      return mode == kMask || (before >= queries && after >= keys) ? given : given | outside(0, before, after);
  }
}

void Attention::check() const {
  const bool agree = key.size(0) == query.size(0) && key.size(3) == query.size(3) && key.size(1) > 0 &&
                     query.size(1) % key.size(1) == 0 && key.sizes().slice(0, 3) == value.sizes().slice(0, 3);
  TORCH_CHECK(agree, "as [batch, heads, sequence, features], the query ", query.sizes(), ", key ", key.sizes(),
              " and value ", value.sizes(), " do not go together");
  TORCH_CHECK(query.is_floating_point() && key.dtype() == query.dtype() && value.dtype() == query.dtype(),
              "the query, key and value must have one floating-point dtype");
  TORCH_CHECK(keep_probability > 0 && keep_probability <= 1, "the keep probability must be in (0, 1]");
  const std::array shape{query.size(0), query.size(1), query.size(2), key.size(2)};
  TORCH_CHECK(!bias.defined() || (bias.dim() == 4 && at::is_expandable_to(bias.sizes(), shape)), "a pse of shape ",
              bias.sizes(), " is not simulated; it must have 4 dimensions, and broadcast to ", Ints(shape));
  visibility.check(query.size(2), key.size(2));
}

void Attention::forward(const at::Tensor& out, const at::Tensor& max, const at::Tensor& sum) const {
  if (key.size(2) == 0) return void(out.zero_());
  const at::Tensor keys = for_each_head(key, query.size(1)), values = for_each_head(value, query.size(1));
  for (const Rows rows : split_rows(*this)) {
    at::Tensor weights = scores(*this, wide(rows.of(query)), keys, rows);
    const at::Tensor row_max = at::cpu::amax(weights, -1, true);
    at::cpu::_softmax_out(weights, weights, -1, false);
    // The largest weight is exp(0) over the sum.
    const at::Tensor row_sum = at::cpu::amax(weights, -1, true).reciprocal_();
    if (bias.defined() || visibility.mask.defined()) {
      if (const at::Tensor blind = row_max.isneginf(); blind.any().item<bool>()) {
        weights.masked_fill_(blind, 0);
        row_max.masked_fill_(blind, 0);
        row_sum.masked_fill_(blind, 1);
      }
    }
    store(rows.of(out), product(dropped(*this, weights, rows), values));
    if (max.defined()) rows.of(max).copy_(row_max);
    if (sum.defined()) rows.of(sum).copy_(row_sum);
  }
}

void Attention::backward(const at::Tensor& dy, const at::Tensor& out, const at::Tensor& max, const at::Tensor& sum,
                         const at::Tensor& dquery, const at::Tensor& dkey, const at::Tensor& dvalue,
                         const at::Tensor& dbias) const {
  const bool wants_bias = dbias.defined() && dbias.numel() > 0;
  if (wants_bias) dbias.zero_();
  const at::Tensor keys = for_each_head(key, query.size(1)), values = for_each_head(value, query.size(1));
  const at::Tensor dkeys = at::zeros_like(keys), dvalues = at::zeros_like(values);
  for (const Rows rows : split_rows(*this)) {
    const at::Tensor queries = wide(rows.of(query)).contiguous(), grad = wide(rows.of(dy)).contiguous();
    const at::Tensor log_sum = rows.of(max).narrow(-1, 0, 1) + rows.of(sum).narrow(-1, 0, 1).log();
    // exp_ is many times slower on minus infinity.
    const at::Tensor weights = scores(*this, queries, keys, rows).sub_(log_sum).mul_(M_LOG2E).exp2_();
    dvalues.flatten(0, 1).baddbmm_(dropped(*this, weights, rows).flatten(0, 1).mT(), grad.flatten(0, 1));
    const at::Tensor dscores = dropped(*this, product(grad, values, /*transposed=*/true), rows);
    dscores.sub_((grad * rows.of(out)).sum(-1, true)).mul_(weights);
    if (wants_bias) rows.of(dbias).add_(at::sum_to(dscores, rows.of(dbias).sizes()), scale);
    rows.of(dquery).copy_(product(dscores, keys, /*transposed=*/false, scale));
    dkeys.flatten(0, 1).baddbmm_(dscores.flatten(0, 1).mT(), queries.flatten(0, 1), 1, scale);
  }
  dkey.copy_(sum_shared_heads(dkeys, key.size(1)));
  dvalue.copy_(sum_shared_heads(dvalues, value.size(1)));
}

at::Tensor heads_first(const at::Tensor& tensor, std::string_view layout, int64_t heads) {
  const bool known = layout == "BNSD" || layout == "BSND" || layout == "BSH" || layout == "SBH";
  TORCH_CHECK(known, "the layout '", layout, "' is not simulated here; BNSD, BSND, BSH and SBH are");
  TORCH_CHECK(tensor.dim() == std::ssize(layout) && heads > 0, "a tensor of shape ", tensor.sizes(),
              " does not have the layout ", layout, " with ", heads, " heads");
  const at::Tensor split = tensor.dim() == 3 ? tensor.unflatten(2, {heads, -1}) : tensor;
  const at::Tensor view = layout == "BNSD"  ? split
                          : layout == "SBH" ? split.permute({1, 2, 0, 3})
                                            : split.transpose(1, 2);
  TORCH_CHECK(view.size(1) == heads, "a ", layout, " tensor of shape ", tensor.sizes(), " does not have ", heads,
              " heads");
  return view;
}

int64_t key_heads(const at::Tensor& query, const at::Tensor& key, std::string_view layout, int64_t heads) {
  if (layout.ends_with('H')) return key.size(-1) * heads / std::max<int64_t>(query.size(-1), 1);
  return key.size(layout == "BNSD" ? 1 : -2);
}

}  // namespace npusim
