// Start-up, devices, contexts and peer access.
#pragma once

#include "sim/runtime/config.h"

namespace npusim {

// Throws unless aclInit has run.
const Config& config();

// The device of this thread's context. Throws if the thread has none.
int current_device();

// Whether work on `device` may touch memory of `owner`.
bool can_access(int device, int owner);

}  // namespace npusim
