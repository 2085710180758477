// One device's cache of memory: segments from the runtime, cut into blocks.
//
// Note [Blocks belong to a stream]
// A freed block is reused only on the stream that allocated it, so work queued earlier has finished with it by the time
// later work starts. A block that record_stream() has shown to other streams first waits for an event on each of them.
//
// Note [The latest small blocks are parked]
// The next request is very often for a size that was just freed. So a few freed blocks wait outside the pool, which
// spares a merge and a split for each temporary. They join it when none of them has the size that is wanted.
//
// Note [Awkward sizes share a segment]
// A card hands out memory in pages of 2 MiB, so segments are whole pages. With its padding, a block of just 2 MiB needs
// two, and what is left is too small for its like. So once many blocks of about one size are live, a new segment for
// them takes the size that wastes least. A few temporaries do not count: their large segments could not be given back.
#pragma once

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/util/SmallVector.h>
#include <c10/util/flat_hash_map.h>

#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "runtime/budget.h"
#include "runtime/event.h"
#include "runtime/memory_history.h"
#include "runtime/pools.h"
#include "runtime/segment.h"

namespace npu {

struct StorageHandle;

class BlockCache {
 public:
  using Stats = c10::CachingDeviceAllocator::DeviceStats;

  explicit BlockCache(c10::DeviceIndex device) : device_(device) {}

  // Throws c10::OutOfMemoryError, and leaves the cache usable.
  void* allocate(size_t bytes, c10::Stream stream);
  void free(void* pointer) noexcept;

  // Of an allocated block, as the statistics count it.
  size_t size_of(void* pointer);

  std::atomic<bool> has_budget{true};
  // Whether every cache sizes and keeps its segments as torch_npu's does, whatever that wastes.
  static inline std::atomic<bool> follows_torch_npu{false};

  void record_stream(void* pointer, c10::Stream stream);

  // See Note [Blocks on loan]. The pointer may be anywhere in a block.
  StorageHandle lend(void* pointer);
  void collect_loans();

  // Gives wholly unused segments back to the runtime.
  void empty();

  // Calls `use` on the pools, under the lock.
  auto with_pools(const auto& use) {
    const std::lock_guard lock(mutex_);
    return use(pools_);
  }

  void set_limit(size_t bytes);
  size_t limit();

  Stats stats();
  void reset_accumulated_stats();
  void reset_peak_stats();
  std::vector<Segment> segments();

 private:
  static constexpr size_t kParked = 16;

  // What a block is good for.
  struct Fit {
    size_t size = 0;
    c10::StreamId stream = 0;
    bool small = false;
    c10::MempoolId_t owner = {};
  };

  struct Block : Fit {
    char* address = nullptr;
    size_t made_for = 0;  // in a segment's first block: the size of the block that first needed the segment
    size_t requested = 0;
    bool allocated = false;
    bool pooled = false;
    int unfinished_events = 0;
    Block* previous = nullptr;  // neighbours in the segment
    Block* next = nullptr;
    std::vector<c10::Stream> other_streams = {};
    memory_history::Context context = {};

    bool is_free() const { return !allocated && unfinished_events == 0 && other_streams.empty(); }
    bool is_split() const { return previous || next; }
  };

  struct BestFit {
    using is_transparent = void;
    static auto key(const Fit& fit) { return std::tie(fit.owner, fit.small, fit.stream, fit.size); }

    bool operator()(const Block* a, const Block* b) const {
      return std::tie(a->owner, a->small, a->stream, a->size, a->address) <
             std::tie(b->owner, b->small, b->stream, b->size, b->address);
    }
    bool operator()(const Block* block, const Fit& wanted) const { return key(*block) < key(wanted); }
  };

  using Context = memory_history::Context;

  Block* take_parked(const Fit& wanted);
  Block* take_pooled(const Fit& wanted);
  Block* take_or_make(const Fit& wanted, size_t bytes, const Context& context, std::unique_lock<std::mutex>& lock);
  Block* take_new_segment(const Fit& wanted, size_t size, const Context& context);
  bool is_common(size_t size) const;
  size_t segment_size(const Fit& wanted, size_t budget) const;
  Block* grow(const Fit& wanted, const Context& context);
  void evict(const Fit& wanted, size_t needed, size_t budget);
  std::vector<Block*> unused_segments();
  void release_segment(Block* block);
  void split(Block* block, size_t size);
  void fence(Block* block);
  void retire(Block* block);
  void merge_into_pool(Block* block);
  void unpark();
  void add_to_pool(Block* block);
  void remove_from_pool(Block* block);
  void collect_finished_blocks();
  void collect_returned_loans();
  void withdraw(char* segment);
  std::set<c10::DeviceIndex> devices_with_blocks() const;
  void release_unused_segments(std::unique_lock<std::mutex>& lock);
  [[noreturn]] void throw_out_of_memory(size_t bytes, c10::StreamId stream, const memory_history::Context& context);
  void remember(const char* action, const Block& block, size_t size, const memory_history::Context& context) const;
  void report_to_profiler(const Block& block, int64_t change) const;

  const c10::DeviceIndex device_;
  std::mutex mutex_;
  std::set<Block*, BestFit> pool_;
  ska::flat_hash_map<void*, Block*> by_address_;  // the blocks that are not in the pool
  std::map<char*, Block*> segments_;              // each one's first block
  std::map<std::pair<c10::DeviceIndex, c10::StreamId>, std::deque<std::pair<Event, Block*>>> waiting_;
  c10::SmallVector<Block*, kParked> parked_;  // oldest first
  std::vector<Block*> unfenced_;              // freed during a capture, and still to wait for other streams
  Pools pools_;
  Budget budget_;
  size_t limit_ = SIZE_MAX;
  Stats stats_;
  std::string refusal_;                // the runtime's words, if it refused the latest segment
  std::map<char*, std::string> keys_;  // of the segments that other processes may open
  std::vector<std::pair<int64_t, Block*>> loans_;
  size_t loans_worth_collecting_ = 0;
};

}  // namespace npu
