// Puts a kernel of the simulator's in front of a client's, in PyTorch's dispatcher.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "sim/base/global.h"

namespace npusim::chips {

// The name is that of an op with its overload, as in "aten::normal.Tensor_Tensor".
inline std::optional<c10::OperatorHandle> find_torch_op(std::string_view name) {
  const size_t dot = name.find('.');
  const std::string overload(dot == std::string_view::npos ? "" : name.substr(dot + 1));
  return c10::Dispatcher::singleton().findSchema({std::string(name.substr(0, dot)), overload});
}

// The dispatcher warns of a kernel that replaces another.
struct Silence final : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

struct Registrations : std::vector<c10::RegistrationHandleRAII> {};

// The functor is boxed. Its constructor takes the kernel that it stands in front of, and then `arguments`.
template <class Functor, class... Arguments>
void put_in_front(const c10::OperatorHandle& op, c10::DispatchKey key, const Arguments&... arguments) {
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard guard(&silence);
  auto functor = std::make_unique<Functor>(op.getComputedKernelForDispatchKey(key), arguments...);
  global<Registrations>().push_back(c10::Dispatcher::singleton().registerImpl(
      op.operator_name(), key, c10::KernelFunction::makeFromBoxedFunctor(std::move(functor)), std::nullopt, nullptr,
      "the npu simulator, in front of the client"));
}

}  // namespace npusim::chips
