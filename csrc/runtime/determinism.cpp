#include "runtime/determinism.h"

#include <ATen/Context.h>

#include <array>
#include <atomic>

#include "ascend/options.h"
#include "runtime/error.h"
#include "runtime/lifetime.h"

namespace npu {
namespace {

// Nothing is set until the program changes PyTorch's flag, so that the toolkit's own variables keep their effect.
template <class Set>
void set_if_changed(std::atomic<bool>& current, bool wanted, Set set) {
  if (current == wanted) [[likely]]
    return;
  set();
  current = wanted;
}

}  // namespace

void pass_on_determinism(c10::DeviceIndex device) {
  static std::array<std::atomic<bool>, kMaxDevices> of_context{};
  static std::atomic<bool> of_process{false};
  const bool on = at::globalContext().deterministicAlgorithms();
  set_if_changed(of_context[device], on, [&] { NPU_CALL(aclrtCtxSetSysParamOpt, ACL_OPT_DETERMINISTIC, on); });
  set_if_changed(of_process, on, [&] { NPU_CALL(aclrtSetSysParamOpt, ACL_OPT_DETERMINISTIC, on); });
}

void pass_on_determinism_to_hccl() {
  static std::atomic<bool> current{false};
  const bool on = at::globalContext().deterministicAlgorithms();
  set_if_changed(current, on, [&] {
    if (ascend::find_runtime_symbol("HcclSetConfig")) NPU_CALL(HcclSetConfig, HCCL_DETERMINISTIC, {on});
  });
}

}  // namespace npu
