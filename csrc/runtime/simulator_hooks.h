// The optional calls that only the simulator has. On a card each is null, and nothing depends on it.
#pragma once

#include <c10/util/StringUtil.h>

#include "ascend/npusim.h"

namespace npu {

struct SimulatorHooks {
  decltype(&npusimGetDeviceName) device_name;
  decltype(&npusimSetNextCommTimeout) set_next_communicator_timeout;
  decltype(&npusimDescribeNextCollective) describe_next_collective;

  decltype(&npusimNoteFinding) note_finding;
  decltype(&npusimNoteGap) note_gap;
  decltype(&npusimRefuseCall) refuse_call;

  // These are null unless the simulator wants to know of the allocator's blocks.
  decltype(&npusimBlockAllocated) block_allocated;
  decltype(&npusimBlockFreed) block_freed;

  // These are null unless the simulator is in checked mode.
  decltype(&npusimNameStream) name_stream;
  decltype(&npusimRecycleBlock) recycle_block;
  decltype(&npusimQueryEventForBlock) query_event_for_block;
};

// Starts the runtime.
const SimulatorHooks& simulator_hooks();

// For an error that says what this backend lacks and torch_npu has. Tells the simulator, and gives the words back.
template <class... Words>
std::string note_gap(const Words&... words) {
  std::string text = c10::str(words...);
  if (const auto hook = simulator_hooks().note_gap) hook(text.c_str());
  return text;
}

}  // namespace npu
