#include "runtime/simulator_hooks.h"

#include "ascend/loader.h"
#include "runtime/interrupt.h"
#include "runtime/lifetime.h"

namespace npu {
namespace {

template <class Function>
void find(Function*& hook, const char* name) {
  hook = reinterpret_cast<Function*>(ascend::find_runtime_symbol(name));
}

SimulatorHooks find_hooks() {
  start();
  SimulatorHooks hooks{};
  find(hooks.device_name, "npusimGetDeviceName");
  find(hooks.set_next_communicator_timeout, "npusimSetNextCommTimeout");
  find(hooks.describe_next_collective, "npusimDescribeNextCollective");
  find(hooks.note_finding, "npusimNoteFinding");
  find(hooks.note_gap, "npusimNoteGap");
  // A launch waits inside the simulator while its stream's queue is full.
  void (*set_check)(bool (*interrupted)()) = nullptr;
  find(set_check, "npusimSetInterruptCheck");
  if (set_check) set_check(poll_interrupt);
  bool (*wants_blocks)() = nullptr;
  find(wants_blocks, "npusimWantsBlocks");
  if (wants_blocks && wants_blocks()) {
    find(hooks.block_allocated, "npusimBlockAllocated");
    find(hooks.block_freed, "npusimBlockFreed");
  }
  bool (*is_checking)() = nullptr;
  find(is_checking, "npusimIsChecking");
  if (!is_checking || !is_checking()) return hooks;
  find(hooks.name_stream, "npusimNameStream");
  find(hooks.recycle_block, "npusimRecycleBlock");
  find(hooks.query_event_for_block, "npusimQueryEventForBlock");
  return hooks;
}

}  // namespace

const SimulatorHooks& simulator_hooks() {
  static const SimulatorHooks hooks = find_hooks();
  return hooks;
}

}  // namespace npu
