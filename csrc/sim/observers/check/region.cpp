#include "sim/observers/check/region.h"

namespace npusim::check {
namespace {

// A region whose outer repeats can be taken off without copying it.
struct Part {
  int64_t begin;
  int64_t run;
  c10::ArrayRef<Region::Repeat> repeats;

  int64_t length() const {
    int64_t length = run;
    for (const auto& [stride, count] : repeats) length += stride * (count - 1);
    return length;
  }

  int64_t outer_stride() const { return repeats.empty() ? 0 : repeats.back().stride; }

  Part member(int64_t i) const { return {begin + i * outer_stride(), run, repeats.slice(0, repeats.size() - 1)}; }
};

Part whole(const Region& region) {
  return {region.begin, region.run, region.repeats};
}

bool overlap(Part a, Part b) {
  if (a.begin >= b.begin + b.length() || b.begin >= a.begin + a.length()) return false;
  if (a.outer_stride() < b.outer_stride()) std::swap(a, b);
  if (a.repeats.empty()) return true;

  const auto [stride, count] = a.repeats.back();
  int64_t lowest = 0;
  // With one stride on both sides, only the difference of the two indices matters. That makes x[::2] and x[1::2] cheap.
  if (b.outer_stride() == stride) {
    lowest = 1 - b.repeats.back().count;
    b = b.member(0);
  }
  const int64_t first = std::max(lowest, (b.begin - a.begin - a.member(0).length()) / stride);
  const int64_t last = std::min(count - 1, (b.begin + b.length() - a.begin) / stride);
  for (int64_t i = first; i <= last; ++i) {
    if (overlap(a.member(i), b)) return true;
  }
  return false;
}

bool any_run_of(Part part, c10::function_ref<bool(int64_t)> visit) {
  if (part.repeats.empty()) return visit(part.begin);
  for (int64_t i = 0; i < part.repeats.back().count; ++i) {
    if (any_run_of(part.member(i), visit)) return true;
  }
  return false;
}

}  // namespace

Region::Region(const Span& span, const at::Tensor& view) : Region(span) {
  if (view.is_non_overlapping_and_dense()) return;
  run = view.element_size();
  c10::SmallVector<Repeat, 5> dims;
  for (int64_t d = 0; d < view.dim(); ++d) {
    if (view.size(d) > 1) dims.push_back({view.stride(d) * view.element_size(), view.size(d)});
  }
  std::ranges::sort(dims);
  for (const Repeat& dim : dims) {
    if (dim.stride <= run) {
      run += dim.stride * (dim.count - 1);
    } else if (!repeats.empty() && dim.stride == repeats.back().stride * repeats.back().count) {
      repeats.back().count *= dim.count;
    } else {
      repeats.push_back(dim);
    }
  }
}

int64_t Region::end() const {
  return begin + whole(*this).length();
}

bool Region::overlaps(const Region& other) const {
  return overlap(whole(*this), whole(other));
}

bool Region::any_run(c10::function_ref<bool(int64_t)> visit) const {
  return any_run_of(whole(*this), visit);
}

}  // namespace npusim::check
