#include "sim/observers/check/history.h"

namespace npusim::check {
namespace {

// Distinct strided views that a lane keeps. Past this, the older ones go, and a race with them is missed.
constexpr size_t kMaxStrided = 4096;

}  // namespace

std::optional<History::Conflict> History::find_conflict(const Region& region, bool writes, const Clock& clock,
                                                        c10::function_ref<bool(const Conflict&)> excuses) {
  const int64_t end = region.end();
  for (Lane& lane : lanes_) {
    if (!(writes || lane.writes) || clock.covers(lane.latest)) continue;
    const Record* found = nullptr;
    const auto conflicts = [&](const Region& other, const Record& record) {
      if (clock.covers({lane.latest.stream, record.tick}) || !region.overlaps(other)) return false;
      if (!excuses || !excuses({record.operation, lane.writes})) found = &record;
      return found != nullptr;
    };
    lane.dense.any(region.begin, end, [&](size_t a, size_t b, const Record& r) { return conflicts({a, b}, r); });
    for (auto at = lane.strided.begin(); !found && at != lane.strided.end() && at->first.begin < end; ++at) {
      conflicts(at->first, at->second);
    }
    if (found) return Conflict{found->operation, lane.writes};
  }
  return std::nullopt;
}

void History::add(const Region& region, bool writes, Stamp stamp, const OperationPtr& operation) {
  std::erase_if(lanes_, [](const Lane& lane) { return host_clock().covers(lane.latest); });
  const auto found = std::ranges::find_if(
      lanes_, [&](const Lane& lane) { return lane.latest.stream == stamp.stream && lane.writes == writes; });
  Lane& lane = found == lanes_.end() ? lanes_.emplace_back() : *found;
  lane.latest = stamp;
  lane.writes = writes;
  if (!region.is_dense()) {
    lane.strided.insert_or_assign(region, Record{stamp.tick, operation});
    if (lane.strided.size() <= kMaxStrided) return;
    uint64_t oldest = stamp.tick;
    for (const auto& [other, record] : lane.strided) oldest = std::min(oldest, record.tick);
    std::erase_if(lane.strided, [&](const auto& item) { return 2 * item.second.tick <= oldest + stamp.tick; });
    return;
  }
  const int64_t end = region.end();
  lane.dense.assign(region.begin, end, {stamp.tick, operation});
  auto at = lane.strided.lower_bound(Region(region.begin, region.begin));
  while (at != lane.strided.end() && at->first.begin < end) {
    if (at->first.end() <= end) {
      at = lane.strided.erase(at);
    } else {
      ++at;
    }
  }
}

void History::forget(const Clock& clock, size_t begin, size_t end) {
  for (Lane& lane : lanes_) {
    const auto covered = [&](const Record& record) { return clock.covers({lane.latest.stream, record.tick}); };
    lane.dense.erase_if(begin, end, covered);
    std::erase_if(lane.strided, [&](const auto& item) {
      return std::cmp_less(item.first.begin, end) && std::cmp_greater(item.first.end(), begin) && covered(item.second);
    });
  }
  std::erase_if(lanes_, [](const Lane& lane) { return lane.dense.empty() && lane.strided.empty(); });
}

// Only copies touch pinned memory, for which this is, and they are dense.
void History::for_each(bool writes, size_t begin, size_t end, c10::function_ref<void(size_t, size_t)> visit) {
  for (Lane& lane : lanes_) {
    if (lane.writes == writes) lane.dense.for_each(begin, end, [&](size_t a, size_t b, auto&) { visit(a, b); });
  }
}

}  // namespace npusim::check
