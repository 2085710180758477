// The opaque handles that the interface gives out.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "sim/runtime/entry.h"
#include "sim/runtime/spin_lock.h"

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
      free_.push_back(static_cast<uint32_t>(slots_.size()));
      slots_.push_back(std::make_unique<Slot>());
    }
    Slot& slot = *slots_[free_.back()];
    initialize(slot.object);
    slot.generation = (slot.generation + 1) & 0xffffff;
    slot.handle = uint64_t{static_cast<uint8_t>(kKind)} << 56 | slot.generation << 32 | free_.back();
    free_.pop_back();
    return reinterpret_cast<void*>(slot.handle);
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
    free_.push_back(static_cast<uint32_t>(std::exchange(slot->handle, 0)));
    return true;
  }

  template <class Use>
  void for_each(Use&& use) {
    std::lock_guard lock(mutex_);
    for (auto& slot : slots_) {
      if (slot->handle) use(reinterpret_cast<void*>(slot->handle), slot->object);
    }
  }

 private:
  struct Slot {
    T object{};
    uint64_t handle = 0;
    uint64_t generation = 0;
  };

  Slot* find(const void* handle) {
    const auto bits = reinterpret_cast<uint64_t>(handle);
    const auto index = static_cast<uint32_t>(bits);
    return bits && index < slots_.size() && slots_[index]->handle == bits ? slots_[index].get() : nullptr;
  }

  SpinLock mutex_;
  std::vector<std::unique_ptr<Slot>> slots_;
  std::vector<uint32_t> free_;
};

}  // namespace npusim
