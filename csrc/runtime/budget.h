// How much a device's cache may reserve before it gives segments back, and which it may give.
//
// Note [Reserved memory follows the peak]
// When shapes change, cached segments that are too small would pile up. So the cache has a budget, a little above the
// most that has been allocated. Before it grows past that, it gives back unused segments whose work has finished. It
// waits for nothing, so the budget may be exceeded. Once a device communicates, what has finished depends on the other
// ranks' timing, so it drops the budget, and reserves the same on every run.
//
// Note [The cache settles]
// A step whose phases need different segments may not fit the budget. Its phases would then evict each other for ever,
// and on a card each free waits for the device. So the cache remembers for which block sizes it has given a segment
// back, and one such size never evicts another. While shapes repeat the sizes are finite, so the evictions end. A
// clearly higher peak means other shapes, and the sizes are forgotten.
#pragma once

#include <algorithm>
#include <cstddef>
#include <unordered_set>

namespace npu {

// It needs the cache's lock. It keeps its own peak, since the program may reset that of the statistics at every step.
class Budget {
 public:
  void note_allocated(size_t total) { peak_ = std::max(peak_, total); }

  // In bytes, for a cache that has to grow so that `total` can be allocated.
  size_t to_allocate(size_t total) {
    const size_t peak = std::max(peak_, total);
    if (peak > peak_when_forgotten_ + peak_when_forgotten_ / 20) {
      evicted_.clear();
      peak_when_forgotten_ = peak;
    }
    return peak + peak / 5;
  }

  // Each size is that of the block for which a segment is, or was, made.
  bool may_evict(size_t old_size, size_t new_size) const {
    return !evicted_.contains(old_size) || !evicted_.contains(new_size);
  }

  void note_evicted(size_t size) { evicted_.insert(size); }

 private:
  size_t peak_ = 0;
  size_t peak_when_forgotten_ = 0;
  std::unordered_set<size_t> evicted_;
};

}  // namespace npu
