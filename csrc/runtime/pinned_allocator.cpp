#include "runtime/pinned_allocator.h"

#include <map>

#include "runtime/capture.h"
#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/event.h"
#include "runtime/stream.h"

namespace npu {
namespace {

using Block = at::HostBlock<c10::Stream>;

struct BlockEvent {
  Event event;
  const Block* block;
};

// ATen records a block's events while it frees the block, but does not say which block they are for.
thread_local const Block* t_being_freed = nullptr;

class PinnedCache final : public at::CachingHostAllocatorImpl<c10::Stream, BlockEvent> {
 public:
  void free(void* context) override {
    t_being_freed = static_cast<const Block*>(context);
    CachingHostAllocatorImpl::free(context);
  }

  // The start of the block that holds this address, or null.
  void* block_of(const void* pointer) {
    std::lock_guard lock(mutex_);
    const auto found = begin_by_end_.upper_bound(static_cast<const char*>(pointer));
    return found != begin_by_end_.end() && found->second <= pointer ? found->second : nullptr;
  }

  // A view into the middle of a block, such as a slice of a storage, protects the whole block.
  bool record_event(void* pointer, void* context, c10::Stream stream) override {
    return CachingHostAllocatorImpl::record_event(block_of(pointer), context, stream);
  }

 private:
  void allocate_host_memory(size_t size, void** pointer) override {
    bind(current_device());
    const RelaxedCapture relaxed;
    NPU_CALL(aclrtMallocHost, pointer, size);
    std::lock_guard lock(mutex_);
    begin_by_end_.emplace(static_cast<char*>(*pointer) + size, *pointer);
  }

  void free_block(Block* block) override {
    bind(current_device());
    std::lock_guard lock(mutex_);
    begin_by_end_.erase(static_cast<char*>(block->ptr_) + block->size_);
    NPU_CALL(aclrtFreeHost, block->ptr_);
  }

  void record_stream(std::optional<std::vector<BlockEvent>>& events, c10::Stream stream) override {
    events->push_back({Event::recorded_on(stream), t_being_freed});
  }

  bool query_event(BlockEvent& e) override { return e.event.query_for_block(e.block->ptr_, e.block->size_); }
  bool pinned_use_background_threads() override { return false; }

  std::mutex mutex_;
  std::map<const char*, void*> begin_by_end_;
};

void free_pinned(void* context);

struct PinnedAllocator final : at::CachingHostAllocatorInterface<PinnedCache, free_pinned> {
  at::DataPtr allocate(size_t size) override {
    start();
    return CachingHostAllocatorInterface::allocate(size);
  }

  void copy_data(void* dst, const void* src, size_t bytes) const override { default_copy_data(dst, src, bytes); }
};

PinnedAllocator& instance() {
  static auto& allocator = *new PinnedAllocator();
  return allocator;
}

void free_pinned(void* context) {
  try {
    if (is_running()) instance().free(context);
  } catch (const c10::Error& error) {
    TORCH_WARN(error.what_without_backtrace());
  }
}

}  // namespace

REGISTER_HOST_ALLOCATOR(kNPU, &instance())

at::HostAllocator& pinned_allocator() {
  return instance();
}

bool is_pinned(const void* pointer) {
  return is_running() && instance().impl_->block_of(pointer);
}

}  // namespace npu
