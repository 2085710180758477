// The allocator of device memory.
#pragma once

#include <c10/core/CachingDeviceAllocator.h>

#pragma GCC visibility push(default)
namespace npu {

// Its allocate() uses the current device and stream.
c10::DeviceAllocator& allocator();

c10::DataPtr allocate(size_t bytes, c10::Stream stream);

// Caps what the cache may hold on a device, as a fraction of its capacity.
void set_memory_fraction(double fraction, c10::DeviceIndex device);
double memory_fraction(c10::DeviceIndex device);

std::vector<c10::CachingDeviceAllocator::SegmentInfo> memory_segments();

// The device whose cache holds this address. Throws if none does.
c10::DeviceIndex device_of_address(const void* address);

}  // namespace npu
#pragma GCC visibility pop
