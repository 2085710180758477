// The allocator of device memory.
#pragma once

#include <c10/core/CachingDeviceAllocator.h>

#include "runtime/pools.h"
#include "runtime/segment.h"

#pragma GCC visibility push(default)
namespace npu {

// Its allocate() uses the current device and stream.
c10::DeviceAllocator& allocator();

c10::DataPtr allocate(size_t bytes, c10::Stream stream);

// Caps what the cache may hold on a device, as a fraction of its capacity.
void set_memory_fraction(double fraction, c10::DeviceIndex device);
double memory_fraction(c10::DeviceIndex device);

// See Note [Reserved memory follows the peak].
void drop_memory_budget(c10::DeviceIndex device);

// From now on segments have torch_npu's sizes, and stay until memory runs out. It does not start the runtime.
void cache_as_torch_npu();

// See Note [Private pools]. As in torch.cuda, a user's pool is {0, n} and a graph's own is {n, 0}.
c10::MempoolId_t new_pool_id(bool by_user);
void retain_pool(c10::DeviceIndex device, c10::MempoolId_t pool);
void release_pool(c10::DeviceIndex device, c10::MempoolId_t pool);
int pool_users(c10::DeviceIndex device, c10::MempoolId_t pool);
void begin_routing(c10::DeviceIndex device, Route route);
void end_routing(c10::DeviceIndex device, const void* owner);

std::vector<Segment> memory_segments();

// The device whose cache holds this address. Throws if none does.
c10::DeviceIndex device_of_address(const void* address);

}  // namespace npu
#pragma GCC visibility pop
