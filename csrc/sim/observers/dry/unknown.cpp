#include "sim/observers/dry/unknown.h"

#include <ATen/ops/from_blob.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace npusim::dry {
namespace {

constexpr size_t kMostSpareBytes = size_t{128} << 20;

// `offset` is that of `to` within its allocation, to which the pattern is aligned.
void repeat_pattern(uint64_t pattern, char* to, size_t offset, size_t size) {
  const auto bytes = std::bit_cast<std::array<char, 8>>(pattern);
  for (size_t i = 0; i < size; ++i) to[i] = bytes[(offset + i) % 8];
}

void give_pages_back(char* bytes, size_t size) {
  const uintptr_t page = sysconf(_SC_PAGESIZE), address = reinterpret_cast<uintptr_t>(bytes);
  const uintptr_t first = (address + page - 1) / page * page, last = (address + size) / page * page;
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_DONTNEED);
}

}  // namespace

uint64_t pattern_of(double value, c10::ScalarType type) {
  uint64_t pattern = 0;
  const auto count = static_cast<int64_t>(sizeof(pattern) / c10::elementSize(type));
  if (value != 0 && count > 0) at::from_blob(&pattern, {count}, type).fill_(value);
  return pattern;
}

IntervalMap<StandIn>* Unknowns::find(const Span& span) {
  const Allocation* const allocation = span.allocation.get();
  if (!allocation || (allocation->device == kHost && allocation->kind != Allocation::Kind::kBorrowed)) return nullptr;
  return &ranges_[allocation];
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

bool Unknowns::is_all_patterns(const Span& span) {
  const std::lock_guard lock(mutex_);
  size_t covered = 0;
  if (auto* ranges = find(span)) {
    ranges->for_each(span.offset(), span.offset() + span.size, [&](size_t begin, size_t end, const StandIn& each) {
      if (each.pattern) covered += end - begin;
    });
  }
  return covered == span.size;
}

void Unknowns::set(const Span& span, const StandIn& stand_in) {
  const std::lock_guard lock(mutex_);
  auto* ranges = find(span);
  if (!ranges) return;
  stop_being_spare(span);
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
  stop_being_spare(to);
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
  auto* ranges = find(span);
  if (!ranges) return;
  ranges->any(span.offset(), span.offset() + span.size, [&](size_t begin, size_t end, const StandIn& each) {
    if (each.pattern) repeat_pattern(*each.pattern, to + (begin - span.offset()), begin, end - begin);
    return false;
  });
}

void Unknowns::add(const Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  ranges_.erase(&allocation);
  if (allocation.device != kHost) live_[&allocation] = {};
}

void Unknowns::forget(const Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  ranges_.erase(&allocation);
  live_.erase(&allocation);
}

Doubt Unknowns::anywhere() {
  const std::lock_guard lock(mutex_);
  Doubt worst = Doubt::kNone;
  for (const auto& [allocation, spares] : live_) {
    ranges_[allocation].any(0, allocation->size, [&](size_t, size_t, const StandIn& each) {
      worst = std::max(worst, each.doubt);
      return worst == Doubt::kUnknown;
    });
  }
  return worst;
}

void Unknowns::doubt_everything() {
  const std::lock_guard lock(mutex_);
  for (const auto& [allocation, spares] : live_) {
    IntervalMap<StandIn> doubted;
    doubted.assign(0, allocation->size, {Doubt::kUnknown});
    ranges_[allocation].for_each(0, allocation->size, [&](size_t begin, size_t end, const StandIn& each) {
      doubted.assign(begin, end, {Doubt::kUnknown, each.is_float, each.pattern});
    });
    ranges_[allocation] = std::move(doubted);
  }
}

void Unknowns::make_spare(const Span& span) {
  if (span.size <= kFewBytes || !span.allocation || span.allocation->kind == Allocation::Kind::kBorrowed) return;
  const std::lock_guard lock(mutex_);
  const auto found = live_.find(span.allocation.get());
  if (found == live_.end()) return;
  spares_.push_back({found->first, span.offset(), span.offset() + span.size, ++spares_made_});
  found->second.assign(spares_.back().begin, spares_.back().end, spares_made_);
  spare_bytes_ += span.size;
  if (spare_bytes_ > kMostSpareBytes) give_up_spares();
}

void Unknowns::keep(const Span& span) {
  const std::lock_guard lock(mutex_);
  stop_being_spare(span);
}

void Unknowns::stop_being_spare(const Span& span) {
  const auto found = live_.find(span.allocation.get());
  if (found != live_.end()) found->second.erase(span.offset(), span.offset() + span.size);
}

std::vector<std::pair<size_t, size_t>> Unknowns::what_is_left(const Spare& spare) {
  std::vector<std::pair<size_t, size_t>> pieces;
  if (const auto found = live_.find(spare.allocation); found != live_.end()) {
    found->second.for_each(spare.begin, spare.end, [&](size_t begin, size_t end, uint64_t number) {
      if (number == spare.number) pieces.emplace_back(begin, end);
    });
  }
  return pieces;
}

// It leaves room for more, so that it is seldom needed.
void Unknowns::give_up_spares() {
  std::deque<Spare> kept;
  spare_bytes_ = 0;
  for (auto spare = spares_.rbegin(); spare != spares_.rend(); ++spare) {
    const auto pieces = what_is_left(*spare);
    if (spare_bytes_ < kMostSpareBytes / 4 * 3) {
      for (const auto& [begin, end] : pieces) spare_bytes_ += end - begin;
      if (!pieces.empty()) kept.push_front(*spare);
      continue;
    }
    for (const auto& [begin, end] : pieces) {
      live_[spare->allocation].erase(begin, end);
      ranges_[spare->allocation].assign(begin, end, {Doubt::kUnknown, true, 0});
      give_pages_back(spare->allocation->bytes + begin, end - begin);
    }
  }
  spares_ = std::move(kept);
}

}  // namespace npusim::dry
