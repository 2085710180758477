// Checked mode's view of an operator's call.
#pragma once

#include "sim/aclnn/call.h"
#include "sim/check/report.h"
#include "sim/runtime/stream.h"

namespace npusim::check {

// Throws if the call races with earlier work.
OperationPtr submit(const Call& call, Stream& stream);

// Just before the kernel runs. Throws if it would use unwritten values, and otherwise notes what it writes.
void follow_values(const Call& call, const Operation& operation);

}  // namespace npusim::check
