// Ascend C kernels as device work. npusim_kernel.h describes a launch.
#pragma once

#include <c10/core/ScalarType.h>

#include <map>

#include "sim/ascendc/include/npusim_kernel.h"
#include "sim/ascendc/ranges.h"
#include "sim/runtime/work.h"

namespace npusim::ascendc {

// The dtypes of outputs, by their positions among a launch's arguments, as far as the launcher knows them.
using OutputDtypes = std::map<size_t, c10::ScalarType>;

// Puts the kernel in the stream. Its pointers are device addresses.
void submit(const Launch& launch, aclrtStream stream, const OutputDtypes& dtypes = {});

// Runs it now, for an operator whose turn has come. Its pointers are the host's.
void run(const Launch& launch);

bool is_kernel(const Work& work);

// Has `finder` tell kernels which bytes of a span nothing has written, and turns on the checks that take time.
void check_kernels(Ranges (*finder)(const Span& span));

// From now on, a pointer of unknown size reaches as far as its block in the client's allocator.
void follow_blocks();

}  // namespace npusim::ascendc
