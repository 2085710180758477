// Checked mode for an author's kernel, which the simulator cannot see into.
//
// Note [A kernel runs twice]
// Each array is a copy between two guard bands. The kernel runs once for each of two poisons, which fill its outputs
// and the bands. A correct kernel leaves the bands and its inputs alone, and gives the same results both times.
#pragma once

#include "sim/aclnn/call.h"

namespace npusim {

// The arrays are parallel to the call's tensors.
using Arrays = std::vector<at::Tensor>;

// Gives the arrays as the kernel left them, or throws a report.
Arrays run_guarded(const Call& call, const Arrays& arrays, c10::function_ref<void(const Arrays&)> kernel);

}  // namespace npusim
