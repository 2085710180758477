// Between the simulator and a package whose operators have a tiling function and an Ascend C kernel. `op build` writes
// the package's side. The structs are an ABI that later simulators keep.
#pragma once

#include "npusim_op.h"

namespace npusim::op {

// One of the kernel's tensor parameters.
struct Slot {
  uint32_t argument;    // of the aclnn function
  bool keeps_strides;   // or else the kernel gets a contiguous copy of a view that is not
  bool starts_at_zero;  // an output that is cleared before the kernel runs
};

// What a tiling function has decided. The pointers are good until the thread's next call.
struct Tiling {
  const void* kernel;  // an ascendc::Kernel, or null if there is nothing to compute
  const Slot* slots;
  uint64_t slot_count;
  uint32_t blocks;
  uint64_t key;
  uint64_t workspace_size;
  const char* data;
  uint64_t data_size;
};

// Sees no tensor's data, and a null `text` for an argument that is null. Returns null, or why the call is refused.
using Tile = const char* (*)(const Value* values, Tiling* tiling);

// The two phases: npusimPlanTiled, and npusimLaunchTiled, which is a Launch. `names` is as in "x, y, out".
using PlanTiled = aclnnStatus(const char* name, const char* names, const Argument* arguments, uint64_t count, Tile tile,
                              uint64_t* size, aclOpExecutor** executor);

}  // namespace npusim::op
