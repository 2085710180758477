#include "sim/observers/dry/unknown.h"

#include <ATen/ops/from_blob.h>

#include <cstring>

namespace npusim::dry {
namespace {

// `offset` is that of `to` within its allocation, to which the pattern is aligned.
void repeat_pattern(uint64_t pattern, char* to, size_t offset, size_t size) {
  const auto bytes = std::bit_cast<std::array<char, 8>>(pattern);
  for (size_t i = 0; i < size; ++i) to[i] = bytes[(offset + i) % 8];
}

}  // namespace

uint64_t pattern_of(double value, c10::ScalarType type) {
  uint64_t pattern = 0;
  const auto count = static_cast<int64_t>(sizeof(pattern) / c10::elementSize(type));
  if (value != 0 && count > 0) at::from_blob(&pattern, {count}, type).fill_(value);
  return pattern;
}

IntervalMap<StandIn>* Unknowns::find(const Span& span) {
  return span.allocation && span.allocation->device != kHost ? &ranges_[span.allocation.get()] : nullptr;
}

StandIn Unknowns::at(const Span& span) {
  const std::lock_guard lock(mutex_);
  StandIn worst;
  if (auto* ranges = find(span)) {
    ranges->any(span.offset(), span.offset() + span.size, [&](size_t, size_t, const StandIn& each) {
      if (each.doubt > worst.doubt) worst = each;
      return worst.doubt == Doubt::kUnknown;
    });
  }
  return worst;
}

void Unknowns::set(const Span& span, const StandIn& stand_in) {
  const std::lock_guard lock(mutex_);
  auto* ranges = find(span);
  if (!ranges) return;
  const size_t begin = span.offset(), end = begin + span.size;
  if (stand_in.doubt == Doubt::kNone) return ranges->erase(begin, end);
  ranges->assign(begin, end, stand_in);
}

void Unknowns::copy(const Span& to, const Span& from) {
  const std::lock_guard lock(mutex_);
  std::vector<std::tuple<size_t, size_t, StandIn>> pieces;
  if (auto* source = find(from)) {
    source->any(from.offset(), from.offset() + from.size, [&](size_t begin, size_t end, const StandIn& each) {
      pieces.emplace_back(begin - from.offset(), end - from.offset(), each);
      return false;
    });
  }
  auto* target = find(to);
  if (!target) return;
  target->erase(to.offset(), to.offset() + to.size);
  for (const auto& [begin, end, each] : pieces) target->assign(to.offset() + begin, to.offset() + end, each);
}

void Unknowns::realize(const Span& span) {
  const std::lock_guard lock(mutex_);
  auto* ranges = find(span);
  if (!ranges) return;
  std::vector<std::tuple<size_t, size_t, StandIn>> written;
  ranges->any(span.offset(), span.offset() + span.size, [&](size_t begin, size_t end, const StandIn& each) {
    if (!each.pattern) return false;
    repeat_pattern(*each.pattern, span.allocation->bytes + begin, begin, end - begin);
    written.emplace_back(begin, end, StandIn{each.doubt, each.is_float});
    return false;
  });
  for (const auto& [begin, end, each] : written) ranges->assign(begin, end, each);
}

void Unknowns::read(const Span& span, char* to) {
  const std::lock_guard lock(mutex_);
  std::memcpy(to, span.bytes, span.size);
  find(span)->any(span.offset(), span.offset() + span.size, [&](size_t begin, size_t end, const StandIn& each) {
    if (each.pattern) repeat_pattern(*each.pattern, to + (begin - span.offset()), begin, end - begin);
    return false;
  });
}

void Unknowns::forget(const Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  ranges_.erase(&allocation);
}

}  // namespace npusim::dry
