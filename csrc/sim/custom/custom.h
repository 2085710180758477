// Operators from packages, whose kernels the simulator cannot see into.
#pragma once

#include <c10/util/FunctionRef.h>

#include "sim/aclnn/call.h"

namespace npusim::custom {

// What a kernel works on. They are parallel to the call's tensors.
using Arrays = std::vector<at::Tensor>;
using Kernel = c10::function_ref<void(const Arrays&)>;

// Has `harness` run each such kernel from now on. It gives the arrays as the kernel left them.
void set_harness(Arrays (*harness)(const Call& call, const Arrays& arrays, Kernel kernel));

}  // namespace npusim::custom
