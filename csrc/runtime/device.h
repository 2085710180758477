// The current device, and facts about devices.
//
// Note [Binding is lazy]
// PyTorch's current device is a thread-local number, so a device guard costs no vendor call. The runtime's own
// per-thread device is brought into line by bind(), just before a call that needs it.
#pragma once

#include <string>

#include "runtime/lifetime.h"

#pragma GCC visibility push(default)
namespace npu {

c10::DeviceIndex current_device() noexcept;

// Returns the device that was current.
c10::DeviceIndex exchange_device(c10::DeviceIndex device);
void restore_device(c10::DeviceIndex device) noexcept;

// Starts the runtime, turns -1 into the current device, and throws if there is no such device.
c10::DeviceIndex resolve(c10::DeviceIndex device);

void bind(c10::DeviceIndex device);

// Whether any thread has bound the device.
bool is_used(c10::DeviceIndex device) noexcept;

void synchronize_device(c10::DeviceIndex device);

// The chip as the runtime names it, or empty if it does not. This does not start the runtime.
std::string soc_name();

// The same for users, who are told if it is simulated.
std::string device_name();

// The numbers of cube and of vector cores.
std::pair<int64_t, int64_t> core_counts(c10::DeviceIndex device);

// 16 bytes, or none if the runtime does not say.
std::string device_uuid(c10::DeviceIndex device);

struct MemoryInfo {
  size_t free = 0;
  size_t total = 0;
};
MemoryInfo memory_info(c10::DeviceIndex device);

bool can_access_peer(c10::DeviceIndex device, c10::DeviceIndex peer);

// Lets `device` reach the memory of `peer`, if the runtime allows it.
void enable_peer_access(c10::DeviceIndex device, c10::DeviceIndex peer);

}  // namespace npu
#pragma GCC visibility pop
