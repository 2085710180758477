// Finds the first operator that makes a NaN, as an observer of the runtime: see Note [Observers].
#pragma once

namespace npusim::nans {

// Each call of the first needs one of the second to undo it.
void start();
void stop();

}  // namespace npusim::nans
