#include "runtime/pinned_allocator.h"

#include <map>

#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/event.h"
#include "runtime/stream.h"

namespace npu {
namespace {

class PinnedCache final : public at::CachingHostAllocatorImpl<c10::Stream, Event> {
 public:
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
    NPU_CALL(aclrtMallocHost, pointer, size);
    std::lock_guard lock(mutex_);
    begin_by_end_.emplace(static_cast<char*>(*pointer) + size, *pointer);
  }

  void free_block(at::HostBlock<c10::Stream>* block) override {
    bind(current_device());
    std::lock_guard lock(mutex_);
    begin_by_end_.erase(static_cast<char*>(block->ptr_) + block->size_);
    NPU_CALL(aclrtFreeHost, block->ptr_);
  }

  void record_stream(std::optional<std::vector<Event>>& events, c10::Stream stream) override {
    events->push_back(Event::recorded_on(stream));
  }

  bool query_event(Event& event) override { return event.query(); }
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
