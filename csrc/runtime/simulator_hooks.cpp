#include "runtime/simulator_hooks.h"

#include "ascend/loader.h"
#include "runtime/interrupt.h"
#include "runtime/lifetime.h"

#define NPU_FIND_HOOK(name) reinterpret_cast<decltype(&name)>(ascend::find_runtime_symbol(#name))

namespace npu {
namespace {

C10_NOINLINE SimulatorHooks find_hooks() {
  start();
  SimulatorHooks hooks{};
  hooks.device_name = NPU_FIND_HOOK(npusimGetDeviceName);
  hooks.set_next_communicator_timeout = NPU_FIND_HOOK(npusimSetNextCommTimeout);
  hooks.describe_next_collective = NPU_FIND_HOOK(npusimDescribeNextCollective);
  hooks.note_finding = NPU_FIND_HOOK(npusimNoteFinding);
  hooks.note_gap = NPU_FIND_HOOK(npusimNoteGap);
  hooks.refuse_call = NPU_FIND_HOOK(npusimRefuseCall);
  // A launch waits inside the simulator while its stream's queue is full.
  const auto set_check = NPU_FIND_HOOK(npusimSetInterruptCheck);
  if (set_check) set_check(poll_interrupt);
  const auto wants_blocks = NPU_FIND_HOOK(npusimWantsBlocks);
  if (wants_blocks && wants_blocks()) {
    hooks.block_allocated = NPU_FIND_HOOK(npusimBlockAllocated);
    hooks.block_freed = NPU_FIND_HOOK(npusimBlockFreed);
  }
  const auto is_checking = NPU_FIND_HOOK(npusimIsChecking);
  if (!is_checking || !is_checking()) return hooks;
  hooks.name_stream = NPU_FIND_HOOK(npusimNameStream);
  hooks.recycle_block = NPU_FIND_HOOK(npusimRecycleBlock);
  hooks.query_event_for_block = NPU_FIND_HOOK(npusimQueryEventForBlock);
  return hooks;
}

}  // namespace

const SimulatorHooks& simulator_hooks() {
  static const SimulatorHooks hooks = find_hooks();
  return hooks;
}

}  // namespace npu
