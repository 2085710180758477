// The process's allocations, for the files that implement memory.h and the calls that allocate.
#pragma once

#include <map>

#include "sim/base/spin_lock.h"
#include "sim/runtime/memory.h"

namespace npusim {

constexpr size_t kHugePageBytes = size_t{2} << 20;

using Allocations = std::map<uintptr_t, std::shared_ptr<Allocation>>;

// Physical memory, within a reserved allocation: see Note [Expandable segments].
struct Mapping {
  size_t size;
  void* physical;
  std::shared_ptr<SharedRegion> region;  // if it is shared
};

struct Memory {
  SpinLock mutex;
  Allocations device;
  Allocations pinned;
  uintptr_t next = 0;
  std::map<uintptr_t, Mapping> mappings;
  std::map<void*, uintptr_t> registered;  // the device's address for host memory
};

constexpr size_t round_up(size_t size, size_t unit) {
  return (size + unit - 1) / unit * unit;
}

char* map_bytes(size_t size);

// Moves a mapping over another, and gives `to`.
char* move_pages(char* from, size_t size, char* to);

// Gives the allocation a device address. It needs the lock.
void* place(Memory& memory, const std::shared_ptr<Allocation>& allocation);

// These two take the lock.
void release(Allocations& allocations, void* pointer);
Span find(const Allocations& allocations, const void* pointer, size_t size, bool may_be_unmapped = false);

}  // namespace npusim
