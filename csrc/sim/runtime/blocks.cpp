// Optional calls by which a client's caching allocator shows observers its blocks. A size of 0 is not known.
#include "sim/runtime/entry.h"
#include "sim/runtime/observer.h"

SIM_EXPORT bool npusimWantsBlocks() {
  return !npusim::observers().empty();
}

SIM_EXPORT void npusimBlockAllocated(const void* block, size_t size) {
  npusim::notify(&npusim::Observer::block_allocated, block, size);
}

SIM_EXPORT void npusimBlockFreed(const void* block) {
  npusim::notify(&npusim::Observer::block_freed, block);
}
