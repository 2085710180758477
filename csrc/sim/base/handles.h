// The opaque handles that the interface gives out.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <utility>

#include "sim/base/entry.h"
#include "sim/base/spin_lock.h"

namespace npusim {

enum class HandleKind : uint8_t {
  kContext = 1,
  kStream,
  kEvent,
  kTensor,
  kScalar,
  kIntArray,
  kFloatArray,
  kBoolArray,
  kTensorList,
  kScalarList,
  kExecutor,
  kCommunicator,
  kGraph,
  kTaskGroup,
  kCondition,
  kPhysicalMemory,
};

// Note [Handles are not pointers]
// A handle packs a kind, a generation and a slot number. One that is stale, of another kind or plain garbage is
// therefore refused without being dereferenced. A slot keeps its object between uses, so a steady stream of calls
// allocates nothing.
template <class T, HandleKind kKind>
class HandleTable {
 public:
  // `initialize` receives an object that may hold the leftovers of an earlier use.
  template <class Initialize>
  void* create(Initialize&& initialize) {
    std::lock_guard lock(mutex_);
    Slot& slot = free_ ? *free_ : add_slot();
    initialize(slot.object);
    free_ = slot.next_free;
    slot.latest = (slot.latest & ~kGenerationBits) | ((slot.latest + kOneGeneration) & kGenerationBits);
    slot.handle.store(slot.latest, std::memory_order_release);
    return reinterpret_cast<void*>(slot.latest);
  }

  // With no lock, for objects that one thread uses at a time. Null if the handle is not a live one.
  T* peek(const void* handle) {
    Slot* slot = find(handle);
    return slot ? &slot->object : nullptr;
  }

  // Calls `use` on the object, under the table's lock. False if the handle is not a live one.
  template <class Use>
  bool visit(const void* handle, Use&& use) {
    std::lock_guard lock(mutex_);
    Slot* slot = find(handle);
    if (slot) use(slot->object);
    return slot;
  }

  template <class Use>
  bool destroy(const void* handle, Use&& last_use) {
    std::lock_guard lock(mutex_);
    Slot* slot = find(handle);
    if (!slot) return false;
    last_use(slot->object);
    slot->handle.store(kFree, std::memory_order_relaxed);
    slot->next_free = std::exchange(free_, slot);
    return true;
  }

  template <class Use>
  void for_each(Use&& use) {
    std::lock_guard lock(mutex_);
    for (uint32_t index = 0; index < count_; ++index) {
      Slot& slot = slot_at(index);
      if (slot.handle != kFree) use(reinterpret_cast<void*>(slot.latest), slot.object);
    }
  }

 private:
  static constexpr uint32_t kChunkSize = 512;
  static constexpr uint64_t kOneGeneration = uint64_t{1} << 32;
  static constexpr uint64_t kGenerationBits = 0xffffff * kOneGeneration;
  static constexpr uint64_t kFree = ~uint64_t{0};  // no slot has this handle's number

  struct Slot {
    T object{};
    std::atomic<uint64_t> handle{kFree};
    uint64_t latest = 0;  // the handle that it has, or had last
    Slot* next_free = nullptr;
  };

  Slot& slot_at(uint32_t index) { return chunks_[index / kChunkSize][index % kChunkSize]; }

  C10_NOINLINE Slot& add_slot() {
    const uint32_t index = count_;
    SIM_CHECK(index < kChunkSize * chunks_.size(), ACL_ERROR_BAD_ALLOC, "too many handles are live");
    if (index % kChunkSize == 0) chunks_[index / kChunkSize] = new Slot[kChunkSize];
    free_ = &slot_at(index);
    free_->latest = uint64_t{static_cast<uint8_t>(kKind)} << 56 | index;
    ++count_;
    return *free_;
  }

  Slot* find(const void* handle) {
    const auto bits = reinterpret_cast<uint64_t>(handle);
    const auto index = static_cast<uint32_t>(bits);
    if (index >= count_) return nullptr;
    Slot& slot = slot_at(index);
    return slot.handle == bits ? &slot : nullptr;
  }

  SpinLock mutex_;
  std::atomic<uint32_t> count_{0};
  Slot* free_ = nullptr;                 // the head of a list
  std::array<Slot*, 1 << 14> chunks_{};  // slots never move
};

}  // namespace npusim
