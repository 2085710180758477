// The allocator of pinned host memory.
#pragma once

#include <ATen/core/CachingHostAllocator.h>

namespace npu {

at::HostAllocator& pinned_allocator();

// True anywhere inside a pinned block, not only at its start.
bool is_pinned(const void* pointer);

}  // namespace npu
