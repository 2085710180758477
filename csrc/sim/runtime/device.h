// Devices, contexts and peer access.
#pragma once

#include <c10/util/FunctionRef.h>

#include <optional>

#include "sim/base/config.h"

namespace npusim {

// Reads the configuration, and lets `prepare` set up the rest of the simulator before any device can be used.
// A thread that has set no device gets the default one, if there is one.
void start_machine(std::optional<int> default_device, c10::function_ref<void(const Config&)> prepare);
void stop_machine();

// Destroys the device's default context, and ends its peer access.
void reset_device(int device);

// Throws unless aclInit has run.
const Config& config();

// Throws unless the device is a visible one.
void check_device(int device);

// The device of this thread's context. Throws if the thread has none.
int current_device();

// Whether work on `device` may touch memory of `owner`.
bool can_access(int device, int owner);

}  // namespace npusim
