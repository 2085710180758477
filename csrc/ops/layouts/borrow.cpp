#include "ops/layouts/borrow.h"

#include <c10/core/DeviceGuard.h>

#include "ops/fallback.h"

namespace npu {
namespace {

class Borrowed final : public c10::OperatorKernel {
 public:
  explicit Borrowed(c10::DispatchKey key) : key_(key) {}

  // A sparse tensor starts out with empty parts on the current device.
  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) const {
    std::optional<c10::Device> device;
    for (const c10::IValue& value : torch::jit::last(stack, op.schema().arguments().size())) {
      if (value.isDevice() && value.toDevice().is_privateuseone()) device = value.toDevice();
      if (!device && value.isTensor() && value.toTensor().is_privateuseone()) device = value.toTensor().device();
    }
    const c10::OptionalDeviceGuard guard(device);
    op.callBoxedForDispatchKey(key_, *stack);
  }

 private:
  const c10::DispatchKey key_;
};

torch::CppFunction borrowed(c10::DispatchKey key) {
  return torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Borrowed>(key));
}

bool lists(std::string_view names, const std::string& name) {
  return c10::str(" ", names, " ").find(" " + name + " ") != std::string::npos;
}

}  // namespace

void register_remaining_ops(torch::Library& library, c10::DispatchKey cpu_key, bool with_pointwise,
                            std::string_view portable, std::string_view not_portable) {
  auto& dispatcher = c10::Dispatcher::singleton();
  const auto key =
      c10::toRuntimePerBackendFunctionalityKey(c10::toFunctionalityKey(cpu_key), c10::BackendComponent::PrivateUse1Bit);
  for (const c10::OperatorName& name : dispatcher.getAllOpNamesForDispatchKey(cpu_key)) {
    const auto op = dispatcher.findOp(name);
    if (name.getNamespace() != "aten" || op->hasKernelForDispatchKey(key)) continue;
    const std::string base = name.name.substr(std::strlen("aten::"));
    const std::string full = name.overload_name.empty() ? base : base + "." + name.overload_name;
    // These two ask about host memory, and ATen's general forms answer them.
    if (base == "is_pinned" || base == "_pin_memory") continue;
    const bool borrows =
        (lists(portable, base) || lists(portable, full) || (with_pointwise && op->hasTag(at::Tag::pointwise))) &&
        !lists(not_portable, full);
    library.impl(full.c_str(), borrows ? borrowed(cpu_key) : torch::CppFunction::makeFromBoxedFunction<fall_back>());
  }
}

void borrow_dense(torch::Library& library, const char* op) {
  library.impl(op, borrowed(c10::DispatchKey::CPU));
}

}  // namespace npu
