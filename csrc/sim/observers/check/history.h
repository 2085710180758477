// The accesses to one allocation that later work could still race with. It needs check::lock().
//
// Note [History stays bounded]
// A stream's newer access to some bytes replaces its older one of the same kind, since whatever is unordered with the
// older is unordered with the newer too. What the host has waited for is dropped.
#pragma once

#include "sim/base/interval_map.h"
#include "sim/observers/check/clock.h"
#include "sim/observers/check/region.h"
#include "sim/observers/check/report.h"

namespace npusim::check {

class History {
 public:
  struct Conflict {
    OperationPtr operation;
    bool wrote;
  };

  // An access that `clock` does not cover, and that cannot share the region with a read, or with a write. Those that
  // `excuses` accepts are passed over.
  std::optional<Conflict> find_conflict(const Region& region, bool writes, const Clock& clock,
                                        c10::function_ref<bool(const Conflict&)> excuses = {});

  void add(const Region& region, bool writes, Stamp stamp, const OperationPtr& operation);

  // Drops what `clock` covers within a range.
  void forget(const Clock& clock, size_t begin = 0, size_t end = SIZE_MAX);

  // The extent of each read, or of each write, within a range.
  void for_each(bool writes, size_t begin, size_t end, c10::function_ref<void(size_t, size_t)> visit);

  bool empty() const { return lanes_.empty(); }

 private:
  struct Record {
    uint64_t tick;
    OperationPtr operation;
  };

  // One stream's reads, or its writes.
  struct Lane {
    Stamp latest;
    bool writes = false;
    IntervalMap<Record> dense;
    std::map<Region, Record> strided;
  };

  std::vector<Lane> lanes_;
};

}  // namespace npusim::check
