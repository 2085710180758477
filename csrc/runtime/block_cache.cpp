#include "runtime/block_cache.h"

#include <c10/core/AllocatorConfig.h>

#include <algorithm>

#include "runtime/capture.h"
#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/stream.h"

namespace npu {
namespace {

using namespace c10::CachingAllocator;

// Operators may touch up to 32 bytes past a tensor, which is why aclrtMalloc pads too.
constexpr size_t kPadding = 32;
constexpr size_t kSharedSegment = size_t{20} << 20;
constexpr size_t kNotWorthEvicting = size_t{16} << 20;
constexpr size_t kManySegments = 8;
constexpr double kTolerableWaste = 0.125;

constexpr size_t round_up(size_t size, size_t unit) {
  return (size + unit - 1) / unit * unit;
}

// Adjusts a count and its bytes, in the total and in the block's pool.
C10_ALWAYS_INLINE void adjust(StatArray& stat, bool small, int sign, size_t amount) {
  for (StatType type : {StatType::AGGREGATE, small ? StatType::SMALL_POOL : StatType::LARGE_POOL}) {
    Stat& entry = stat[static_cast<size_t>(type)];
    if (sign > 0) {
      entry.increase(amount);
    } else {
      entry.decrease(amount);
    }
  }
}

C10_ALWAYS_INLINE void adjust(StatArray& count, StatArray& bytes, bool small, int sign, size_t size) {
  adjust(count, small, sign, 1);
  adjust(bytes, small, sign, size);
}

int64_t total(const StatArray& stat) {
  return stat[static_cast<size_t>(StatType::AGGREGATE)].current;
}

template <class Reset>
void for_each_stat(BlockCache::Stats& stats, Reset reset) {
  for (StatArray* array :
       {&stats.allocation, &stats.segment, &stats.active, &stats.inactive_split, &stats.allocated_bytes,
        &stats.reserved_bytes, &stats.active_bytes, &stats.inactive_split_bytes, &stats.requested_bytes}) {
    for (Stat& stat : *array) (stat.*reset)();
  }
}

}  // namespace

void* BlockCache::allocate(size_t bytes, c10::Stream stream) {
  const auto context = memory_history::enabled() ? memory_history::gather(memory_history::Detail::STATE) : nullptr;
  std::unique_lock lock(mutex_);
  if (bytes >= size_t{1} << 60) throw_out_of_memory(bytes, stream.id(), context);
  const size_t size = round_up(bytes + kPadding, kMinBlockSize);
  const Fit wanted{.size = size, .stream = stream.id(), .small = size <= kSmallSize, .owner = pools_.choose(stream)};

  if ((!waiting_.empty() || !unfenced_.empty()) && !pools_.is_capturing()) collect_finished_blocks();
  Block* block = take_parked(wanted);
  if (!block) {
    block = take_or_make(wanted, bytes, context, lock);
    by_address_.emplace(block->address, block);
  }

  block->allocated = true;
  block->requested = bytes;
  if (context) block->context = context;
  remember("alloc", *block, bytes, context);
  adjust(stats_.allocation, stats_.allocated_bytes, block->small, +1, block->size);
  adjust(stats_.active, stats_.active_bytes, block->small, +1, block->size);
  adjust(stats_.requested_bytes, block->small, +1, bytes);
  budget_.note_allocated(total(stats_.allocated_bytes));
  report_to_profiler(*block, block->size);
  return block->address;
}

size_t BlockCache::size_of(void* pointer) {
  const std::lock_guard lock(mutex_);
  return by_address_.at(pointer)->size;
}

void BlockCache::free(void* pointer) noexcept {
  const auto context = memory_history::enabled() ? memory_history::gather(memory_history::Detail::ALL) : nullptr;
  std::lock_guard lock(mutex_);
  Block* block = by_address_.find(pointer)->second;
  block->allocated = false;
  remember("free_requested", *block, block->requested, context ? context : block->context);
  adjust(stats_.allocation, stats_.allocated_bytes, block->small, -1, block->size);
  report_to_profiler(*block, -static_cast<int64_t>(block->size));
  if (block->other_streams.empty()) {
    retire(block);
  } else if (pools_.is_capturing()) {
    unfenced_.push_back(block);
  } else {
    fence(block);
  }
}

C10_NOINLINE void BlockCache::fence(Block* block) {
  for (c10::Stream stream : block->other_streams) {
    ++block->unfinished_events;  // if the event cannot be recorded, the block is never reused
    try {
      Event event = Event::recorded_on(stream);
      waiting_[{stream.device_index(), stream.id()}].emplace_back(std::move(event), block);
    } catch (const c10::Error& error) {
      TORCH_WARN(error.what_without_backtrace());
    }
  }
  block->other_streams.clear();
  if (block->is_free()) retire(block);
}

void BlockCache::record_stream(void* pointer, c10::Stream stream) {
  std::lock_guard lock(mutex_);
  Block* block = by_address_.at(pointer);
  const bool own = stream.device_index() == device_ && stream.id() == block->stream;
  if (!own && std::ranges::count(block->other_streams, stream) == 0) block->other_streams.push_back(stream);
}

BlockCache::Block* BlockCache::take_parked(const Fit& wanted) {
  for (auto parked = parked_.end(); parked != parked_.begin();) {
    Block* block = *--parked;
    if (block->size != wanted.size || block->stream != wanted.stream || block->owner != wanted.owner) continue;
    parked_.erase(parked);
    return block;
  }
  return nullptr;
}

BlockCache::Block* BlockCache::take_pooled(const Fit& wanted) {
  unpark();
  const auto found = pool_.lower_bound(wanted);
  if (found == pool_.end() || (*found)->small != wanted.small || (*found)->stream != wanted.stream ||
      (*found)->owner != wanted.owner)
    return nullptr;
  Block* block = *found;
  remove_from_pool(block);
  return block;
}

C10_NOINLINE BlockCache::Block* BlockCache::take_or_make(const Fit& wanted, size_t bytes, const Context& context,
                                                         std::unique_lock<std::mutex>& lock) {
  Block* block = take_pooled(wanted);
  if (!block && !loans_.empty()) {
    collect_returned_loans();
    block = take_pooled(wanted);
  }
  if (!block) block = grow(wanted, context);
  if (!block) {
    ++stats_.num_alloc_retries;
    if (!pools_.is_capturing()) release_unused_segments(lock);
    block = take_pooled(wanted);
    if (!block) block = grow(wanted, context);
    if (!block) block = take_new_segment(wanted, wanted.size, context);
    if (!block) throw_out_of_memory(bytes, wanted.stream, context);
  }
  split(block, wanted.size);
  return block;
}

// Whether many live segments begin with a block of about this size.
bool BlockCache::is_common(size_t size) const {
  size_t count = 0;
  for (const auto& [address, first] : segments_) {
    const size_t other = first->requested + kPadding;
    const bool alike = std::max(size, other) - std::min(size, other) <= size / 16;
    if (first->allocated && alike && ++count == kManySegments) return true;
  }
  return false;
}

// See Note [Awkward sizes share a segment]. Other blocks of a few MiB share a larger one while there is room.
size_t BlockCache::segment_size(const Fit& wanted, size_t budget) const {
  const auto waste = [&](size_t size) { return static_cast<double>(size % wanted.size) / static_cast<double>(size); };
  size_t best = wanted.small ? kSmallBuffer : round_up(wanted.size, kRoundLarge);
  if (wanted.size <= kSmallBuffer / 8 || wanted.size >= kMinLargeAlloc) return best;
  if (follows_torch_npu) return wanted.small ? best : kSharedSegment;
  if (!is_common(wanted.size)) {
    return !wanted.small && total(stats_.reserved_bytes) + kSharedSegment <= budget ? kSharedSegment : best;
  }
  if (waste(best) <= kTolerableWaste) return best;
  for (size_t size = best; size <= kSharedSegment; size += kRoundLarge) {
    if (waste(size) < waste(best)) best = size;
  }
  return best;
}

BlockCache::Block* BlockCache::grow(const Fit& wanted, const Context& context) {
  const size_t budget = budget_.to_allocate(total(stats_.allocated_bytes) + wanted.size);
  const size_t size = segment_size(wanted, budget);
  if (has_budget && !follows_torch_npu && !pools_.is_capturing()) evict(wanted, size, budget);
  return take_new_segment(wanted, size, context);
}

// Makes room for `needed` more bytes, as far as it can. See Note [Reserved memory follows the peak].
void BlockCache::evict(const Fit& wanted, size_t needed, size_t budget) {
  const auto fits = [&] { return total(stats_.reserved_bytes) + needed <= std::max(budget, kNotWorthEvicting); };
  if (fits()) return;
  for (Block* block : unused_segments()) {
    if (block->owner != c10::MempoolId_t()) continue;  // a replay may be using it on any stream
    if (!budget_.may_evict(block->made_for, wanted.size)) continue;
    const c10::Stream stream(c10::Stream::UNSAFE, c10::Device(kNPU, device_), block->stream);
    if (!Event::recorded_on(stream).query_for_block(nullptr, 0)) continue;
    budget_.note_evicted(block->made_for);
    release_segment(block);
    if (fits()) return;
  }
}

BlockCache::Block* BlockCache::take_new_segment(const Fit& wanted, size_t size, const Context& context) {
  refusal_.clear();
  if (total(stats_.reserved_bytes) + size > limit_) return nullptr;
  bind(device_);
  const RelaxedCapture relaxed;
  void* address = nullptr;
  // Blocks carry their own padding, so the runtime's is not needed where it can be left out.
  static const auto unpadded =
      reinterpret_cast<decltype(&aclrtMalloc)>(ascend::find_runtime_symbol("aclrtMallocAlign32"));
  const aclError status =
      (unpadded ? unpadded : ASCEND_FUNCTION(aclrtMalloc))(&address, size, ACL_MEM_MALLOC_HUGE_FIRST);
  if (status == ACL_ERROR_RT_MEMORY_ALLOCATION || status == ACL_ERROR_BAD_ALLOC) {
    const char* message = ASCEND_FUNCTION(aclGetRecentErrMsg)();  // read here, so it explains no later failure
    refusal_ = message ? message : "";
    return nullptr;
  }
  check(status, unpadded ? "aclrtMallocAlign32" : "aclrtMalloc");

  auto* block = new Block{{size, wanted.stream, wanted.small, wanted.owner}, static_cast<char*>(address), wanted.size};
  segments_.emplace(block->address, block);
  adjust(stats_.segment, stats_.reserved_bytes, block->small, +1, size);
  ++stats_.num_device_alloc;
  remember("segment_alloc", *block, size, context);
  return block;
}

// A remainder that could only serve a request of the other pool stays attached.
void BlockCache::split(Block* block, size_t size) {
  const size_t remainder = block->size - size;
  if (block->small ? remainder < kMinBlockSize : remainder <= kSmallSize) return;
  auto* rest = new Block{{remainder, block->stream, block->small, block->owner}, block->address + size};
  rest->previous = block;
  rest->next = std::exchange(block->next, rest);
  if (rest->next) rest->next->previous = rest;
  block->size = size;
  add_to_pool(rest);
}

void BlockCache::retire(Block* block) {
  remember("free_completed", *block, block->requested, block->context);
  if (block->context) block->context = nullptr;
  adjust(stats_.active, stats_.active_bytes, block->small, -1, block->size);
  adjust(stats_.requested_bytes, block->small, -1, std::exchange(block->requested, 0));
  if (!block->small) {
    merge_into_pool(block);
    return;
  }
  if (parked_.size() == kParked) {
    merge_into_pool(parked_.front());
    parked_.erase(parked_.begin());
  }
  parked_.push_back(block);
}

void BlockCache::unpark() {
  while (!parked_.empty()) merge_into_pool(parked_.pop_back_val());
}

C10_NOINLINE void BlockCache::merge_into_pool(Block* block) {
  by_address_.erase(block->address);
  const auto absorb_next = [](Block* first) {
    const std::unique_ptr<Block> second(first->next);
    first->size += second->size;
    first->next = second->next;
    if (first->next) first->next->previous = first;
  };
  if (block->next && block->next->pooled) {
    remove_from_pool(block->next);
    absorb_next(block);
  }
  if (block->previous && block->previous->pooled) {
    block = block->previous;
    remove_from_pool(block);
    absorb_next(block);
  }
  add_to_pool(block);
}

void BlockCache::add_to_pool(Block* block) {
  pool_.insert(block);
  block->pooled = true;
  if (block->is_split()) adjust(stats_.inactive_split, stats_.inactive_split_bytes, block->small, +1, block->size);
}

void BlockCache::remove_from_pool(Block* block) {
  pool_.erase(block);
  block->pooled = false;
  if (block->is_split()) adjust(stats_.inactive_split, stats_.inactive_split_bytes, block->small, -1, block->size);
}

C10_NOINLINE void BlockCache::collect_finished_blocks() {
  for (Block* block : std::exchange(unfenced_, {})) fence(block);
  for (auto stream = waiting_.begin(); stream != waiting_.end();) {
    auto& events = stream->second;
    while (!events.empty()) {
      Block* block = events.front().second;
      if (!events.front().first.query_for_block(block->address, block->size)) break;
      events.pop_front();
      if (--block->unfinished_events == 0) retire(block);
    }
    stream = events.empty() ? waiting_.erase(stream) : std::next(stream);
  }
}

// The long waits come first, without the lock: see Note [Waits can be interrupted]. Those under it cover whatever other
// threads have launched meanwhile.
void BlockCache::release_unused_segments(std::unique_lock<std::mutex>& lock) {
  ++stats_.num_sync_all_streams;
  collect_finished_blocks();
  const std::set<c10::DeviceIndex> devices = devices_with_blocks();
  lock.unlock();
  for (c10::DeviceIndex device : devices) synchronize_streams(device);
  lock.lock();
  for (c10::DeviceIndex device : devices_with_blocks()) {
    bind(device);
    NPU_CALL(aclrtSynchronizeDevice);
  }
  collect_finished_blocks();
  collect_returned_loans();
  for (Block* block : unused_segments()) release_segment(block);
}

// Those whose streams may still be using a freed block.
std::set<c10::DeviceIndex> BlockCache::devices_with_blocks() const {
  std::set<c10::DeviceIndex> devices{device_};
  for (const auto& [stream, events] : waiting_) devices.insert(stream.first);
  return devices;
}

// Smallest first.
std::vector<BlockCache::Block*> BlockCache::unused_segments() {
  unpark();
  std::vector<Block*> unused;
  for (const auto& [address, first] : segments_) {
    if (first->pooled && !first->is_split() && pools_.users(first->owner) == 0) unused.push_back(first);
  }
  std::ranges::sort(unused, {}, &Block::size);
  return unused;
}

void BlockCache::release_segment(Block* block) {
  bind(device_);
  withdraw(block->address);
  NPU_CALL(aclrtFree, block->address);
  remove_from_pool(block);
  adjust(stats_.segment, stats_.reserved_bytes, block->small, -1, block->size);
  ++stats_.num_device_free;
  remember("segment_free", *block, block->size, nullptr);
  segments_.erase(block->address);
  delete block;
}

C10_NOINLINE void BlockCache::throw_out_of_memory(size_t bytes, c10::StreamId stream,
                                                  const memory_history::Context& context) {
  ++stats_.num_ooms;
  const MemoryInfo info = memory_info(device_);
  const int64_t allocated = total(stats_.allocated_bytes);
  const int64_t reserved = total(stats_.reserved_bytes);
  memory_history::record(device_, "oom", reinterpret_cast<void*>(info.free), bytes, stream, context);
  c10::reportOutOfMemoryToProfiler(bytes, allocated, reserved, c10::Device(kNPU, device_));
  // If the device would have had room but for others, the runtime may know who they are.
  const bool blames_others = !refusal_.empty() && reserved + bytes <= info.total;
  const std::string cause = blames_others ? " The runtime said: " + refusal_ : "";
  C10_THROW_ERROR(OutOfMemoryError,
                  c10::str("NPU out of memory. Tried to allocate ", format_size(bytes), ". NPU ", +device_,
                           " has a total capacity of ", format_size(info.total), " of which ", format_size(info.free),
                           " is free. ", limit_ == SIZE_MAX ? "" : format_size(limit_) + " is allowed. ",
                           format_size(allocated), " is allocated by PyTorch, and ", format_size(reserved - allocated),
                           " is reserved by PyTorch but unallocated.", cause));
}

void BlockCache::remember(const char* action, const Block& block, size_t size,
                          const memory_history::Context& context) const {
  if (memory_history::enabled()) memory_history::record(device_, action, block.address, size, block.stream, context);
}

void BlockCache::report_to_profiler(const Block& block, int64_t change) const {
  c10::reportMemoryUsageToProfiler(block.address, change, total(stats_.allocated_bytes), total(stats_.reserved_bytes),
                                   c10::Device(kNPU, device_));
}

void BlockCache::empty() {
  std::unique_lock lock(mutex_);
  if (!segments_.empty() && !pools_.is_capturing()) release_unused_segments(lock);
  budget_ = {};
  budget_.note_allocated(total(stats_.allocated_bytes));
}

void BlockCache::set_limit(size_t bytes) {
  std::lock_guard lock(mutex_);
  limit_ = bytes;
}

size_t BlockCache::limit() {
  std::lock_guard lock(mutex_);
  return limit_;
}

BlockCache::Stats BlockCache::stats() {
  std::lock_guard lock(mutex_);
  unpark();
  return stats_;
}

void BlockCache::reset_accumulated_stats() {
  std::lock_guard lock(mutex_);
  for_each_stat(stats_, &Stat::reset_accumulated);
  stats_.num_alloc_retries = stats_.num_ooms = stats_.num_sync_all_streams = 0;
  stats_.num_device_alloc = stats_.num_device_free = 0;
}

void BlockCache::reset_peak_stats() {
  std::lock_guard lock(mutex_);
  for_each_stat(stats_, &Stat::reset_peak);
}

std::vector<Segment> BlockCache::segments() {
  std::lock_guard lock(mutex_);
  unpark();
  std::vector<Segment> result;
  for (const auto& [address, first] : segments_) {
    Segment segment{device_, reinterpret_cast<size_t>(address), first->stream, first->small, first->owner};
    for (const Block* block = first; block; block = block->next) {
      segment.blocks.push_back({block->size, block->requested, block->allocated, !block->is_free(), block->context});
      segment.size += block->size;
    }
    result.push_back(std::move(segment));
  }
  return result;
}

}  // namespace npu
