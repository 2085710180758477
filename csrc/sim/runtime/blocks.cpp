// Optional calls by which a client's caching allocator shows observers its blocks.
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/graph_task.h>

#include "sim/base/entry.h"
#include "sim/runtime/observer.h"

namespace npusim {
namespace {

BlockEvent present_event(const void* block, size_t size) {
  return {block, size, nullptr, torch::autograd::get_current_graph_task_id() >= 0, c10::GradMode::is_enabled()};
}

}  // namespace

SIM_EXPORT bool npusimWantsBlocks() {
  return !observers().empty();
}

SIM_EXPORT void npusimBlockAllocated(const void* block, size_t size) {
  notify(&Observer::block_allocated, present_event(block, size));
}

SIM_EXPORT void npusimBlockFreed(const void* block) {
  notify(&Observer::block_freed, present_event(block, 0));
}

SIM_EXPORT void npusimPastBlockEvent(const void* block, size_t size, const char* location, bool is_in_backward,
                                     bool has_grad_mode, int device) {
  notify(size ? &Observer::block_allocated : &Observer::block_freed,
         BlockEvent{block, size, location, is_in_backward, has_grad_mode, device});
}

}  // namespace npusim
