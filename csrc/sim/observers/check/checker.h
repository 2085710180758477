// Checked mode, NPU_SIM_CHECK=1, as an observer of the runtime: see Note [Observers].
#pragma once

namespace npusim::check {

// Before anything has been allocated.
void start();

}  // namespace npusim::check
