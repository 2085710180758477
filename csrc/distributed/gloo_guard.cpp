// Gloo's collectives refuse an npu tensor, but its send and receive would hand the device address to a socket.
#include <torch/library.h>

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "runtime/lifetime.h"

namespace npu {
namespace {

void refuse_gloo(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  const auto group = torch::jit::peek(stack, 1, op.schema().arguments().size()).toCustomClass<c10d::ProcessGroup>();
  TORCH_CHECK(group->getBackend(kNPU)->getBackendName() != "gloo",
              "gloo cannot move npu tensors; use the hccl backend");
  op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
}

TORCH_LIBRARY_IMPL(c10d, AutogradPrivateUse1, library) {
  for (const char* op : {"send", "recv_", "recv_any_source_"}) {
    library.impl(op, torch::CppFunction::makeFromBoxedFunction<refuse_gloo>());
  }
}

}  // namespace
}  // namespace npu
