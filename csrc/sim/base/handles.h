// The opaque handles that the interface gives out.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <vector>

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
    if (free_.empty()) {
      SIM_CHECK(count_ < kChunkSize * chunks_.size(), ACL_ERROR_BAD_ALLOC, "too many handles are live");
      if (count_ % kChunkSize == 0) chunks_[count_ / kChunkSize] = new Slot[kChunkSize];
      free_.push_back(count_++);
    }
    Slot& slot = slot_at(free_.back());
    initialize(slot.object);
    slot.generation = (slot.generation + 1) & 0xffffff;
    const uint64_t handle = uint64_t{static_cast<uint8_t>(kKind)} << 56 | slot.generation << 32 | free_.back();
    slot.handle.store(handle, std::memory_order_release);
    free_.pop_back();
    return reinterpret_cast<void*>(handle);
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
    slot->handle.store(0, std::memory_order_relaxed);
    free_.push_back(static_cast<uint32_t>(reinterpret_cast<uint64_t>(handle)));
    return true;
  }

  template <class Use>
  void for_each(Use&& use) {
    std::lock_guard lock(mutex_);
    for (uint32_t index = 0; index < count_; ++index) {
      if (const uint64_t handle = slot_at(index).handle) use(reinterpret_cast<void*>(handle), slot_at(index).object);
    }
  }

 private:
  struct Slot {
    T object{};
    std::atomic<uint64_t> handle{0};
    uint64_t generation = 0;
  };

  static constexpr uint32_t kChunkSize = 512;

  Slot& slot_at(uint32_t index) { return chunks_[index / kChunkSize][index % kChunkSize]; }

  Slot* find(const void* handle) {
    const auto bits = reinterpret_cast<uint64_t>(handle);
    const auto index = static_cast<uint32_t>(bits);
    return bits && index < count_ && slot_at(index).handle == bits ? &slot_at(index) : nullptr;
  }

  SpinLock mutex_;
  std::array<Slot*, 1 << 14> chunks_{};  // slots never move
  std::atomic<uint32_t> count_{0};
  std::vector<uint32_t> free_;
};

}  // namespace npusim
