#include "sim/observers/check/shadow.h"

#include <ATen/ops/from_blob.h>

namespace npusim::check {

// Gives each byte of the range a flag, which is 1 if it is unwritten.
uint8_t* Shadow::flag(size_t begin, size_t end) {
  if (!flags_) flags_ = std::make_unique_for_overwrite<uint8_t[]>(size_);
  size_t done = begin;
  states_.any(begin, end, [&](size_t a, size_t b, State state) {
    std::memset(&flags_[done], 0, a - done);
    if (state == State::kUnwritten) std::memset(&flags_[a], 1, b - a);
    done = b;
    return false;
  });
  std::memset(flags_.get() + done, 0, end - done);
  states_.assign(begin, end, State::kFlagged);
  return flags_.get();
}

at::Tensor Shadow::flags_of(const Span& span, const at::Tensor& view) {
  c10::DimVector sizes(view.sizes()), strides(view.strides());
  for (int64_t& stride : strides) stride *= view.element_size();
  sizes.push_back(view.element_size());
  strides.push_back(1);
  return at::from_blob(flag(span.offset(), span.offset() + span.size) + span.offset(), sizes, strides, at::kByte);
}

bool Shadow::is_written(const Region& region) {
  const std::lock_guard held(mutex_);
  const size_t end = region.end();
  if (!states_.any(region.begin, end, [](auto...) { return true; })) return true;
  const uint8_t* flags = flag(region.begin, end);
  if (region.any_run([&](int64_t at) { return std::memchr(flags + at, 1, region.run) != nullptr; })) return false;
  if (region.is_dense()) states_.erase(region.begin, end);
  return true;
}

void Shadow::for_each_unwritten(size_t begin, size_t end, c10::function_ref<void(size_t, size_t)> visit) {
  const std::lock_guard held(mutex_);
  states_.for_each(begin, end, [&](size_t first, size_t last, State state) {
    if (state == State::kUnwritten) return visit(first, last);
    uint8_t* const flags = flags_.get();
    uint8_t* const stop = flags + last;
    for (uint8_t* start = std::find(flags + first, stop, 1); start != stop;) {
      uint8_t* const past = std::find(start, stop, 0);
      visit(start - flags, past - flags);
      start = std::find(past, stop, 1);
    }
  });
}

void Shadow::mark_written(const Region& region, const Operation& writer) {
  const std::lock_guard held(mutex_);
  latest_writer_ = std::max(latest_writer_, writer.number);
  const size_t end = region.end();
  if (region.is_dense()) return states_.erase(region.begin, end);
  if (!states_.any(region.begin, end, [](auto...) { return true; })) return;
  uint8_t* flags = flag(region.begin, end);
  region.any_run([&](int64_t at) {
    std::memset(flags + at, 0, region.run);
    return false;
  });
}

void Shadow::mark_unwritten(const Region& region, uint64_t recycling) {
  const std::lock_guard held(mutex_);
  captured_.erase(region.begin, region.end());
  if (latest_writer_ < recycling) states_.assign(region.begin, region.end(), State::kUnwritten);
  count_shared_as_written(region.begin, region.end());
}

void Shadow::set_shared(size_t begin, size_t end, bool is_shared) {
  const std::lock_guard held(mutex_);
  if (!is_shared) return shared_.erase(begin, end);
  shared_.assign(begin, end, {});
  count_shared_as_written(begin, end);
}

void Shadow::count_shared_as_written(size_t begin, size_t end) {
  shared_.for_each(begin, end, [&](size_t first, size_t last, auto) { states_.erase(first, last); });
}

void Shadow::mark_captured(const Region& region) {
  const std::lock_guard held(mutex_);
  captured_.assign(region.begin, region.end(), {});
}

void Shadow::count_captured_as_written(const Region& region) {
  const std::lock_guard held(mutex_);
  captured_.for_each(region.begin, region.end(), [&](size_t begin, size_t end, auto) { states_.erase(begin, end); });
}

at::Tensor Shadow::unwritten_elements(const Span& span, const at::Tensor& view) {
  const std::lock_guard held(mutex_);
  return flags_of(span, view).amax(-1);
}

void Shadow::set_unwritten_elements(const Span& span, const at::Tensor& view, const at::Tensor& unwritten,
                                    const Operation& writer) {
  const std::lock_guard held(mutex_);
  latest_writer_ = std::max(latest_writer_, writer.number);
  flags_of(span, view).copy_(unwritten.unsqueeze(-1));
  count_shared_as_written(span.offset(), span.offset() + span.size);
}

}  // namespace npusim::check
