// Launching an operator in a workspace that the caller keeps.
//
// An ordinary launch gives its workspace back to the cache at once. That is too soon for a graph's update, whose work
// runs at every later replay.
#pragma once

#include "ops/launch.h"

namespace npu {
namespace detail {

using Plan = c10::function_ref<aclnnStatus(Launch&, void* first_phase, uint64_t*, aclOpExecutor**)>;

void lend_workspace(Launch& launch, const at::Tensor& workspace);

// Runs the operator's GetMaxWorkspaceSize, which takes the arguments of its first phase, and launches nothing.
uint64_t ask_max_workspace(const Operator& op, Plan plan);

template <class... Arguments>
aclnnStatus call_first_phase(Launch& launch, void* first_phase, uint64_t* size, aclOpExecutor** executor,
                             const Arguments&... arguments) {
  static_cast<void>((note(launch, arguments) || ...));
  using FirstPhase = aclnnStatus (*)(decltype(convert(launch, arguments))..., uint64_t*, aclOpExecutor**);
  return reinterpret_cast<FirstPhase>(first_phase)(convert(launch, arguments)..., size, executor);
}

}  // namespace detail

// As NPU_LAUNCH, which is all that it is if the workspace is undefined.
template <class... Arguments>
void launch_in(const at::Tensor& workspace, const detail::Operator& op, const Arguments&... arguments) {
  detail::run(op, detail::Outputs::kNamed, [&](detail::Launch& launch, auto... phase) {
    if (workspace.defined()) detail::lend_workspace(launch, workspace);
    return detail::call_first_phase(launch, phase..., arguments...);
  });
}

// The bytes that suffice for this launch, whatever lengths an update gives it.
template <class... Arguments>
uint64_t max_workspace(const detail::Operator& op, const Arguments&... arguments) {
  return detail::ask_max_workspace(op, [&](detail::Launch& launch, auto... phase) {
    return detail::call_first_phase(launch, phase..., arguments...);
  });
}

}  // namespace npu
