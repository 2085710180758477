// Start-up and exit of the runtime.
//
// Note [Lazy start-up]
// Loading the backend only registers it with PyTorch. Counting devices loads the runtime's library but starts nothing.
// The runtime starts when a device is first used, and a child forked after that cannot use one.
#pragma once

#include <c10/core/Device.h>

#pragma GCC visibility push(default)
namespace npu {

constexpr c10::DeviceType kNPU = c10::DeviceType::PrivateUse1;
constexpr int kMaxDevices = 64;

// Throws if the runtime cannot be loaded or asked.
c10::DeviceIndex device_count();

// Throws if the runtime cannot start, has stopped, or was started before a fork.
void start();

// Whether this process may call the runtime now. Destructors ask first.
bool is_running() noexcept;

bool is_in_bad_fork() noexcept;

}  // namespace npu
#pragma GCC visibility pop
