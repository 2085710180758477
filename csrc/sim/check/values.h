// Follows unwritten memory through work.
#pragma once

#include "sim/check/report.h"
#include "sim/runtime/work.h"

namespace npusim::check {

// Just before the work runs. Throws if it would use unwritten values, and otherwise notes what it writes.
void follow_values(const Work& work, const Operation& operation);

}  // namespace npusim::check
