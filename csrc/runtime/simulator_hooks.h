// The optional calls that only the simulator has. On a card each is null, and nothing depends on it.
#pragma once

#include <c10/util/StringUtil.h>

#include "ascend/npusim.h"

namespace npu {

struct SimulatorHooks {
  const char* (*device_name)();
  void (*set_next_communicator_timeout)(int64_t milliseconds);
  void (*describe_next_collective)(const char* text);

  decltype(&npusimNoteFinding) note_finding;
  decltype(&npusimNoteGap) note_gap;

  // These are null unless the simulator wants to know of the allocator's blocks.
  void (*block_allocated)(const void* block, size_t size);
  void (*block_freed)(const void* block);

  // These are null unless the simulator is in checked mode.
  aclError (*name_stream)(aclrtStream stream, const char* name);
  aclError (*recycle_block)(void* block, size_t size, aclrtStream stream);
  aclError (*query_event_for_block)(aclrtEvent event, aclrtEventRecordedStatus* status, const void* block, size_t size);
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
