// Judges the order of work: see Note [Happens-before].
#pragma once

#include <c10/util/ArrayRef.h>

#include "sim/observers/check/report.h"
#include "sim/runtime/work.h"

namespace npusim::check {

// Reports a race with earlier work, and records nothing if that raises. With no stream, the host does it and waits.
OperationPtr admit(const Work& work, Stream* stream, c10::ArrayRef<Touch> touches);

// A place among all work, in the order of submission.
uint64_t next_number();

}  // namespace npusim::check
