// Finds the first operator that makes a NaN, as an observer of the runtime: see Note [Observers].
#pragma once

namespace npusim::check {

// Each call of the first needs one of the second to undo it.
void start_finding_nan();
void stop_finding_nan();

}  // namespace npusim::check
