// Fault injection, by NPU_SIM_FAULT and npu_tools.sim, as an observer of the runtime: see Note [Observers].
#pragma once

#include "sim/observers/faults/syntax.h"

namespace npusim::faults {

// Throws an Error that names the variable and what it accepts.
std::vector<Fault> from_environment();

// Returns a token for npusimRemoveFault.
int add(const Fault& fault);

}  // namespace npusim::faults
