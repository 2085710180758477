#include "sim/observers/check/peers.h"

#include "sim/observers/check/mode.h"
#include "sim/observers/check/notes.h"
#include "sim/runtime/cards.h"
#include "sim/runtime/shared_region.h"

namespace npusim::check {
namespace {

// A Stamp that means the same in every process.
struct PeerStamp {
  int process;
  uint32_t stream;
  uint64_t tick;
};

struct PeerClock {
  uint32_t count;
  std::array<PeerStamp, 8192> stamps;
};

struct PeerAccess {
  PeerStamp stamp;
  bool writes;
  int64_t begin, run;  // from the start of the shared region
  uint32_t repeat_count;
  std::array<Region::Repeat, 8> repeats;
  char description[400];

  Region region() const {
    Region whole(0, run);
    whole.begin = begin;
    whole.repeats.assign(repeats.begin(), repeats.begin() + repeat_count);
    return whole;
  }
};

// Oldest first. When it is full the older half goes, and a race with those is missed.
struct PeerLog {
  std::atomic<uint32_t> count;
  std::array<PeerAccess, 512> accesses;

  std::span<PeerAccess> all() { return {accesses.data(), count}; }

  void erase_if(c10::function_ref<bool(const PeerAccess&)> is_done) {
    count -= std::ranges::remove_if(all(), is_done).size();
  }

  void add(const PeerAccess& access) {
    if (count == accesses.size()) {
      const uint32_t dropped = count / 2;
      std::shift_left(accesses.begin(), accesses.end(), dropped);
      count -= dropped;
    }
    accesses[count] = access;
    ++count;
  }
};

struct Peers {
  std::vector<std::weak_ptr<SharedRegion>> regions;
  std::map<std::pair<int, uint32_t>, uint32_t> own_number;    // of another process's stream
  std::map<uint32_t, std::pair<int, uint32_t>> their_number;  // the reverse
};

Stamp localize(const PeerStamp& stamp) {
  if (stamp.process == getpid()) return {stamp.stream, stamp.tick};
  auto& peers = global<Peers>();
  const auto [found, is_new] = peers.own_number.try_emplace({stamp.process, stamp.stream});
  if (is_new) {
    found->second = new_stream_number();
    peers.their_number[found->second] = found->first;
  }
  return {found->second, stamp.tick};
}

PeerStamp for_peers(Stamp stamp) {
  const auto& numbers = global<Peers>().their_number;
  const auto found = numbers.find(stamp.stream);
  if (found == numbers.end()) return {getpid(), stamp.stream, stamp.tick};
  return {found->second.first, found->second.second, stamp.tick};
}

// Calls `visit` with the log of each shared part that the region reaches, and the region as that log counts.
void for_each_log(const Touch& touch, const Region& region, c10::function_ref<void(PeerLog&, const Region&)> visit) {
  const auto& parts = shared_parts_of(*touch.span.allocation);
  auto part = parts.upper_bound(region.begin);
  if (part != parts.begin()) --part;
  for (; part != parts.end() && std::cmp_less(part->first, region.end()); ++part) {
    const auto& [offset, shared] = *part;
    if (std::cmp_less_equal(offset + shared->size(), region.begin)) continue;
    Region within = region;
    within.begin -= static_cast<int64_t>(offset);
    const std::lock_guard held(*shared);
    visit(shared->note<PeerLog>(), within);
  }
}

}  // namespace

void watch_shared(Allocation& allocation, const SharedPart& part) {
  shared_parts_of(allocation)[part.offset] = part.region;
  auto& regions = global<Peers>().regions;
  std::erase_if(regions, [&](const auto& each) { return each.expired() || each.lock() == part.region; });
  regions.push_back(part.region);
  shadow_of(allocation).set_shared(part.offset, part.offset + part.region->size(), true);
}

void stop_watching_shared(Allocation& allocation, size_t offset) {
  if (const auto node = shared_parts_of(allocation).extract(offset))
    shadow_of(allocation).set_shared(offset, offset + node.mapped()->size(), false);
}

std::optional<Bug> find_race_with_peer(const Touch& touch, const Region& region, const Operation& operation,
                                       const Clock& clock) {
  std::optional<PeerAccess> earlier;
  const int own = getpid();
  for_each_log(touch, region, [&](PeerLog& log, const Region& within) {
    const auto found = std::ranges::find_if(log.all(), [&](const PeerAccess& each) {
      return each.stamp.process != own && (each.writes || writes(touch.access)) &&
             !clock.covers(localize(each.stamp)) && within.overlaps(each.region()) && is_alive(each.stamp.process);
    });
    if (found != log.all().end()) earlier = *found;
  });
  if (!earlier) return std::nullopt;
  return Bug{"race",
             "two processes touch the same bytes, and nothing orders them",
             {c10::str(earlier->writes ? "written" : "read", " in ", describe_process(earlier->stamp.process), " by ",
                       earlier->description),
              c10::str(writes(touch.access) ? "written" : "read", " by ", operation.describe())},
             "call torch.npu.synchronize() in the earlier process before it tells the later one to go on, or have the "
             "later one wait for an Event(interprocess=True).",
             operation.place,
             operation.subject};
}

// See Note [History stays bounded].
void log_for_peers(const Touch& touch, const Region& region, const Operation& operation, Stamp stamp) {
  for_each_log(touch, region, [&](PeerLog& log, const Region& within) {
    PeerAccess access{for_peers(stamp), writes(touch.access), within.begin, within.run, 0, {}, {}};
    if (within.repeats.size() > access.repeats.size()) return;
    access.repeat_count = within.repeats.size();
    std::ranges::copy(within.repeats, access.repeats.begin());
    operation.describe().copy(access.description, sizeof(access.description) - 1);
    log.erase_if([&](const PeerAccess& each) {
      return each.stamp.process == access.stamp.process && each.stamp.stream == access.stamp.stream &&
             each.writes == access.writes && each.begin == access.begin && each.region() == within;
    });
    log.add(access);
  });
}

void tell_peers_of_wait(const Clock& clock) {
  for (const auto& weak : global<Peers>().regions) {
    const auto region = weak.lock();
    if (!region || region->note<PeerLog>().count == 0) continue;
    const std::lock_guard held(*region);
    region->note<PeerLog>().erase_if([&](const PeerAccess& each) { return clock.covers(localize(each.stamp)); });
  }
}

void send_clock(const Clock& clock, SharedRegion& event) {
  auto& sent = event.note<PeerClock>();
  sent.count = 0;
  for (const Stamp stamp : clock.stamps()) {
    if (sent.count < sent.stamps.size()) sent.stamps[sent.count++] = for_peers(stamp);
  }
}

Clock receive_clock(const SharedRegion& event) {
  const auto& sent = event.note<PeerClock>();
  Clock clock;
  for (const PeerStamp& stamp : std::span(sent.stamps.data(), sent.count)) clock.include(localize(stamp));
  return clock;
}

}  // namespace npusim::check
