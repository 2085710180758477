// Follows unwritten memory through work.
#pragma once

#include "sim/observers/check/report.h"
#include "sim/runtime/work.h"

namespace npusim::check {

// Just before the work runs. Throws if it would use unwritten values, and otherwise notes what it writes.
void follow_values(const Work& work, const Operation& operation);

// When a graph records the work.
void note_captured_writes(const Work& work);

}  // namespace npusim::check
