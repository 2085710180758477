// Follows unwritten memory through work.
#pragma once

#include "sim/observers/check/report.h"
#include "sim/runtime/work.h"

namespace npusim::check {

// Just before the work runs. Reports a use of unwritten values, and notes what the work writes unless that raises.
void follow_values(const Work& work, const Operation& operation);

// The same after a kernel, with what it has used. If that is not known, its arguments only count as written.
void follow_kernel(const Work& work, const Work::Touches* used, const Operation& operation);

// When a graph records the work.
void note_captured_writes(const Work& work);

}  // namespace npusim::check
