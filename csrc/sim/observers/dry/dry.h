// The dry run, as two observers of the runtime: see Note [Observers].
#pragma once

#include "sim/base/config.h"

namespace npusim::dry {

// Skips large work, and keeps track of what is therefore unknown.
void start_skipping(const Modes& modes);

// Keeps the allocator's blocks, to tell what held memory at its peak.
void start_ledger();

}  // namespace npusim::dry
