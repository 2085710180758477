// Checked mode for an author's kernel, which the simulator cannot see into.
//
// Note [A kernel runs twice]
// Each array is a copy between two guard bands. The kernel runs once for each of two poisons, which fill its outputs
// and the bands. A correct kernel leaves the bands and its inputs alone, and gives the same results both times.
#pragma once

#include "sim/custom/custom.h"

namespace npusim::check {

// Gives the arrays as the kernel left them. It reports the first bug that it finds.
custom::Arrays run_guarded(const Call& call, const custom::Arrays& arrays, custom::Kernel kernel);

}  // namespace npusim::check
