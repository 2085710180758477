#include "sim/ops/fused/attention.h"

#include "sim/ops/scratch.h"

namespace npusim {
namespace {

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

// The arithmetic is done on contiguous tensors of full precision, in which batch and heads are one dimension.
at::Tensor as_batch(const at::Tensor& tensor) {
  const at::ScalarType dtype = at::toOpMathType(tensor.scalar_type());
  const bool is_ready = tensor.scalar_type() == dtype && tensor.is_contiguous();
  const at::Tensor dense = is_ready ? tensor : scratch(tensor.sizes(), dtype).copy_(tensor);
  return at::cpu::view(dense, {tensor.size(0) * tensor.size(1), tensor.size(2), tensor.size(3)});
}

at::Tensor by_head(const Attention& a, const at::Tensor& batch) {
  return at::cpu::view(batch, {a.query.size(0), a.query.size(1), batch.size(1), batch.size(2)});
}

// Keys or values, with a copy of each head for every query head that shares it.
at::Tensor for_each_head(const at::Tensor& tensor, int64_t heads) {
  return as_batch(tensor.size(1) == heads ? tensor : tensor.repeat_interleave(heads / tensor.size(1), 1));
}

at::Tensor sum_shared_heads(const at::Tensor& grad, int64_t heads) {
  return grad.size(1) == heads ? grad : grad.unflatten(1, {heads, -1}).sum(2);
}

at::Tensor transposed(const at::Tensor& batch) {
  return at::cpu::as_strided(batch, {batch.size(0), batch.size(2), batch.size(1)},
                             {batch.stride(0), batch.stride(2), batch.stride(1)});
}

at::Tensor product(const at::Tensor& a, const at::Tensor& b, double scale) {
  at::Tensor result = scratch({a.size(0), a.size(1), b.size(2)}, a.scalar_type());
  return at::cpu::baddbmm_(result, a, b, 0, scale);
}

at::Tensor scores(const Attention& a, const at::Tensor& queries, const at::Tensor& keys, Rows rows) {
  const at::Tensor result = product(queries, transposed(keys), a.scale);
  if (a.bias.defined()) by_head(a, result).add_(rows.of(a.bias), a.scale);
  const at::Tensor hidden = a.visibility.hidden(rows.first, rows.count, a.query.size(2), keys.size(1));
  // Adding is vectorised, and masked_fill_ is not.
  if (hidden.defined()) {
    by_head(a, result).add_(at::zeros(hidden.sizes(), result.options()).masked_fill_(hidden, -INFINITY));
  }
  return result;
}

// Ones and zeros. The products that follow divide by the keep probability.
at::Tensor kept_rows(const Attention& a, Rows rows) {
  if (!a.kept.defined()) return {};
  const at::Tensor kept = rows.of(a.kept).view(at::kByte);
  return as_batch(scratch(kept.sizes(), at::kFloat).copy_(kept));
}

// `values` has one for each of the rows, head by head.
void set_statistic(const at::Tensor& statistic, Rows rows, const float* values) {
  if (!statistic.defined()) return;
  const Ints sizes = statistic.sizes();
  const Ints strides = statistic.strides();
  float* const data = statistic.mutable_data_ptr<float>();
  const int64_t width = sizes[3];
  const int64_t step = strides[3];
  for (int64_t batch = 0; batch < sizes[0]; ++batch) {
    for (int64_t head = 0; head < sizes[1]; ++head) {
      for (int64_t row = rows.first; row < rows.first + rows.count; ++row) {
        float* const copies = data + batch * strides[0] + head * strides[1] + row * strides[2];
        const float value = *values++;
        for (int64_t i = 0; i < width; ++i) copies[i * step] = value;
      }
    }
  }
}

// std::max_element reads its candidate again at each step, and so waits for the step before.
template <class T>
const T* largest_of(const T* row, int64_t width) {
  const T* peak = row;
  T largest = *row;
  for (const T* score = row + 1; score != row + width; ++score) {
    if (*score > largest) [[unlikely]] {
      largest = *score;
      peak = score;
    }
  }
  return peak;
}

// Turns scores into weights. The statistics are read off each row's largest score, whose weight is 1 over the sum.
template <class T>
void softmax(at::Tensor& scores, Rows rows, const at::Tensor& max, const at::Tensor& sum) {
  T* const data = scores.mutable_data_ptr<T>();
  const int64_t width = scores.size(2), count = scores.size(0) * scores.size(1);
  c10::SmallVector<std::pair<const T*, T>, 32> peaks;
  for (T* row = data; row != data + count * width; row += width) {
    const T* peak = largest_of(row, width);
    // A row with NaN is never taken for one that sees no key.
    const bool has_nan = *peak == -INFINITY && std::any_of(row, row + width, [](T x) { return std::isnan(x); });
    peaks.emplace_back(peak, has_nan ? NAN : *peak);
  }
  at::cpu::_softmax_out(scores, scores, -1, false);
  c10::SmallVector<float, 32> maxima;
  c10::SmallVector<float, 32> sums;
  for (int64_t row = 0; row < count; ++row) {
    const auto [weight, largest] = peaks[row];
    const bool blind = largest == -INFINITY;
    if (blind) std::fill_n(data + row * width, width, T{0});
    maxima.push_back(static_cast<float>(blind ? 0 : largest));
    sums.push_back(static_cast<float>(blind ? 1 : 1 / *weight));
  }
  set_statistic(max, rows, maxima.data());
  set_statistic(sum, rows, sums.data());
}

void add_sink(const Attention& a, const at::Tensor& weights, const at::Tensor& max, const at::Tensor& sum) {
  const at::Tensor sink = a.sink.view({-1, 1, 1}), new_max = at::maximum(max, sink);
  const at::Tensor of_keys = sum * (max - new_max).exp();
  sum.copy_(of_keys + (sink - new_max).exp());
  max.copy_(new_max);
  by_head(a, weights).mul_((of_keys / sum).narrow(-1, 0, 1));
}

}  // namespace

void Visibility::check(int64_t queries, int64_t keys) const {
  TORCH_CHECK(
      (mode >= kMaskAndBand && mode <= kBand) || ((mode == kMaskAndPrefix || mode == kPrefix) && !prefix.empty()),
      note_gap("sparse mode ", mode, " is not simulated for this operator or layout"));
  TORCH_CHECK(mask.defined() || mode == kMaskAndBand, "sparse mode ", mode, " needs an attention mask");
  if (!mask.defined()) return;
  TORCH_CHECK(mask.dim() >= 2 && mask.dim() <= 4 && mask.itemsize() == 1,
              "the attention mask must be bool or uint8, with 2 to 4 dimensions");
  if (is_compressed()) queries = keys = kCompressedMaskSize;
  if (mode == kPrefix) queries += kCompressedMaskSize / 2;
  const bool has_rows = mask.size(-2) == queries || (mask.size(-2) == 1 && !is_compressed());
  TORCH_CHECK(has_rows && mask.size(-1) == keys, "sparse mode ", mode, " needs an attention mask that ends in [",
              queries, ", ", keys, "], not one of shape ", mask.sizes());
}

// The pages leave this to the user, and say that a card's results are wrong with any other mask.
void Visibility::check_triangle(int64_t queries, int64_t keys) const {
  if (!is_compressed() || mask.numel() == 0) return;
  const auto* first = static_cast<const uint8_t*>(mask.const_data_ptr());
  const int64_t down = mask.stride(-2), across = mask.stride(-1);
  for (int64_t row = 0; row < std::min(queries, kCompressedMaskSize); ++row) {
    for (int64_t column = 0; column < std::min(keys, kCompressedMaskSize); ++column) {
      const bool hides = first[row * down + column * across] != 0;
      TORCH_CHECK(hides == (column > row), "sparse mode ", mode, " needs the mask torch.ones(2048, 2048).triu(1), in ",
                  "which true hides a key, but this one is ", hides ? "true" : "false", " at [", row, ", ", column,
                  "]. A card gives wrong results with it");
    }
  }
}

at::Tensor Visibility::hidden(int64_t first, int64_t count, int64_t queries, int64_t keys) const {
  if (!mask.defined()) return {};
  const auto outside = [&](int64_t diagonal, int64_t left, int64_t right) {
    const int64_t far = queries + keys;
    const at::Tensor all = at::ones({count, keys}, at::kBool);
    return all.triu(first + diagonal + std::min(right, far) + 1) | all.tril(first + diagonal - std::min(left, far) - 1);
  };
  const auto past_prefix = [&] {
    return outside(keys - queries, INT32_MAX, 0) & at::arange(keys).ge(at::tensor(prefix).view({-1, 1, 1, 1}));
  };
  switch (mode) {
    case kCausalTopLeft:
      return outside(0, INT32_MAX, 0);
    case kCausalBottomRight:
      return outside(keys - queries, INT32_MAX, 0);
    case kBand:
      return outside(keys - queries, before, after);
    case kPrefix:
      return past_prefix();
    default:
      const at::Tensor given = Rows{first, count}.of(mask.dim() == 3 ? mask.unsqueeze(1) : mask).to(at::kBool);
      if (mode == kMaskAndPrefix) return given | past_prefix();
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
  TORCH_CHECK(!bias.defined() || (bias.dim() == 4 && at::is_expandable_to(bias.sizes(), shape)),
              note_gap("a pse of shape ", bias.sizes(),
                       " is not simulated; it must have 4 dimensions, and broadcast to ", Ints(shape)));
  visibility.check(query.size(2), key.size(2));
}

void Attention::forward(const at::Tensor& out, const at::Tensor& max, const at::Tensor& sum) const {
  if (key.size(2) == 0) {
    if (max.defined()) max.zero_();
    if (sum.defined()) sum.fill_(1);
    out.zero_();
    return;
  }
  visibility.check_triangle(query.size(2), key.size(2));
  const at::Tensor keys = for_each_head(key, query.size(1)), values = for_each_head(value, query.size(1));
  for (const Rows rows : split_rows(*this)) {
    at::Tensor weights = scores(*this, as_batch(rows.of(query)), keys, rows);
    if (weights.scalar_type() == at::kDouble) {
      softmax<double>(weights, rows, max, sum);
    } else {
      softmax<float>(weights, rows, max, sum);
    }
    if (sink.defined()) add_sink(*this, weights, rows.of(max), rows.of(sum));
    if (kept.defined()) weights.mul_(kept_rows(*this, rows));
    store(rows.of(out), by_head(*this, product(weights, values, 1 / keep_probability)));
  }
}

void Attention::backward(const at::Tensor& dy, const at::Tensor& out, const at::Tensor& max, const at::Tensor& sum,
                         const at::Tensor& dquery, const at::Tensor& dkey, const at::Tensor& dvalue,
                         const at::Tensor& dbias, const at::Tensor& dsink) const {
  visibility.check_triangle(query.size(2), key.size(2));
  const bool wants_bias = dbias.defined() && dbias.numel() > 0;
  if (wants_bias) dbias.zero_();
  const at::Tensor keys = for_each_head(key, query.size(1)), values = for_each_head(value, query.size(1));
  const at::Tensor dkeys = scratch_like(keys, keys.scalar_type()).zero_();
  const at::Tensor dvalues = scratch_like(values, values.scalar_type()).zero_();
  for (const Rows rows : split_rows(*this)) {
    const at::Tensor queries = as_batch(rows.of(query)), grad = as_batch(rows.of(dy)), keep = kept_rows(*this, rows);
    const at::Tensor log_sum = as_batch(rows.of(max).narrow(-1, 0, 1) + rows.of(sum).narrow(-1, 0, 1).log());
    // exp_ is many times slower on minus infinity.
    const at::Tensor weights = scores(*this, queries, keys, rows).sub_(log_sum).mul_(M_LOG2E).exp2_();
    const at::Tensor dscores = product(grad, transposed(values), 1 / keep_probability);
    if (keep.defined()) dscores.mul_(keep);
    at::Tensor products = by_head(*this, scratch_like(grad, grad.scalar_type()));
    const at::Tensor along_result = at::mul_out(products, by_head(*this, grad), rows.of(out)).sum(-1, true);
    dscores.sub_(as_batch(along_result)).mul_(weights);
    if (sink.defined())
      dsink.sub_(((sink.view({-1, 1, 1}) - by_head(*this, log_sum)).exp() * along_result).sum(Ints{0, 2, 3}));
    if (wants_bias) rows.of(dbias).add_(at::sum_to(by_head(*this, dscores), rows.of(dbias).sizes()), scale);
    store(rows.of(dquery), by_head(*this, product(dscores, keys, scale)));
    dkeys.baddbmm_(transposed(dscores), queries, 1, scale);
    dvalues.baddbmm_(transposed(keep.defined() ? weights.mul_(keep) : weights), grad, 1, 1 / keep_probability);
  }
  dkey.copy_(sum_shared_heads(by_head(*this, dkeys), key.size(1)));
  dvalue.copy_(sum_shared_heads(by_head(*this, dvalues), value.size(1)));
}

at::Tensor heads_first(const at::Tensor& tensor, std::string_view layout, int64_t heads) {
  const bool known = layout == "BNSD" || layout == "BSND" || layout == "BSH" || layout == "SBH";
  TORCH_CHECK(known, note_gap("the layout '", layout, "' is not simulated here; BNSD, BSND, BSH and SBH are"));
  TORCH_CHECK(tensor.dim() == std::ssize(layout) && heads > 0, "a tensor of shape ", tensor.sizes(),
              " does not have the layout ", layout, " with ", heads, " heads");
  at::Tensor view = tensor.dim() == 3 ? tensor.unflatten(2, {heads, -1}) : tensor;
  if (layout == "SBH") {
    view = view.permute({1, 2, 0, 3});
  } else if (layout != "BNSD") {
    view = view.transpose(1, 2);
  }
  TORCH_CHECK(view.size(1) == heads, "a ", layout, " tensor of shape ", tensor.sizes(), " does not have ", heads,
              " heads");
  return view;
}

Shape attended_sizes(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value) {
  return with_size(query.sizes(), -1, query.size(-1) * value.size(-1) / std::max<int64_t>(key.size(-1), 1));
}

int64_t key_heads(const at::Tensor& query, const at::Tensor& key, std::string_view layout, int64_t heads) {
  if (layout.ends_with('H')) return key.size(-1) * heads / std::max<int64_t>(query.size(-1), 1);
  return key.size(layout == "BNSD" ? 1 : -2);
}

}  // namespace npusim
