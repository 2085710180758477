// What the allocator has done, and for whom: the source of torch.npu.memory._snapshot().
#pragma once

#include <c10/core/CachingDeviceAllocator.h>

#include <atomic>

#pragma GCC visibility push(default)
namespace npu::memory_history {

using Context = std::shared_ptr<c10::GatheredContext>;

// Whose stacks are kept: nobody's, those of live blocks, those of all allocations, or those of frees too.
enum class Detail { NEVER, STATE, ALLOC, ALL };

struct Options {
  bool keeps_entries = false;
  size_t max_entries = 0;  // for each device
  Detail detail = Detail::NEVER;
  Context (*gather)() = nullptr;
};

struct Entry {
  const char* action;  // by torch.cuda's names, such as "segment_alloc"
  size_t address;
  size_t size;
  c10::StreamId stream;
  Context context;
  int64_t microseconds;
};

void configure(const Options& options, bool clear);

extern std::atomic<bool> g_enabled;

inline bool enabled() {
  return g_enabled.load(std::memory_order_relaxed);
}

// The caller's stack, if that much detail is wanted. This may take the GIL, so no lock may be held.
Context gather(Detail detail);

void record(c10::DeviceIndex device, const char* action, const void* address, size_t size, c10::StreamId stream,
            const Context& context);

std::vector<Entry> entries(c10::DeviceIndex device);

}  // namespace npu::memory_history
#pragma GCC visibility pop
