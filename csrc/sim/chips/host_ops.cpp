// The ops for which torch_npu has no kernel, and which it therefore runs on the host's CPU. The runtime sees only their
// copies, so under either client a kernel goes in front of each, to hand in the finding.
#include "sim/chips/host_ops.h"

#include <c10/util/ScopeExit.h>

#include <sstream>

#include "sim/base/entry.h"
#include "sim/base/findings.h"
#include "sim/chips/in_front.h"

namespace npusim::chips {
namespace {

constexpr char kHostOpReason[] =
    "torch_npu has no kernel for it. It waits for the device, copies the operands to the host, and computes there. "
    "Write it with other ops, or move it out of the loop.";
constexpr char kHostOpSource[] = "the kernels that the torch_npu wheel registers";

// torch_npu has kernels for these composites, and so does not reach the ops of which ATen makes them.
constexpr std::string_view kServedWhole[] = {"aten::_weight_norm", "aten::inverse", "aten::linalg_cholesky",
                                             "aten::slogdet"};

enum class Reports { kNothing, kSlow, kSlowAndFallback };

// An op may reach its own out= form, which is the same call to the user.
thread_local bool t_is_in_host_op = false;
std::atomic<bool> g_client_has_own_kernels{false};

class HostOp final : public c10::OperatorKernel {
 public:
  HostOp(c10::SafeKernelFunction kernel, Reports reports) : kernel_(std::move(kernel)), reports_(reports) {}

  // A call that raises has not run anywhere.
  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    const bool is_nested = std::exchange(t_is_in_host_op, true);
    const auto restore = c10::make_scope_exit([is_nested] { t_is_in_host_op = is_nested; });
    kernel_.callBoxed(op, keys, stack);
    if (!is_nested && reports_ != Reports::kNothing) hand_in(op.operator_name());
  }

 private:
  void hand_in(const c10::OperatorName& op) const {
    const Place place = user_place();
    // Only one of the clients shows whether the call was in place.
    const std::string_view name = std::string_view(op.name).substr(0, op.name.find_last_not_of('_') + 1);
    note({.kind = "slow", .subject = name, .reason = kHostOpReason, .source = kHostOpSource, .place = place});
    if (reports_ != Reports::kSlowAndFallback) return;
    note(
        {.kind = "fallback", .subject = c10::toString(op), .reason = "torch_npu has no kernel for it", .place = place});
  }

  const c10::SafeKernelFunction kernel_;
  const Reports reports_;
};

void watch_host_ops(const char* names, bool fall_back) {
  g_client_has_own_kernels = !fall_back;
  std::istringstream words(names);
  for (std::string name; words >> name;) {
    if (const auto op = find_torch_op(name)) {
      put_in_front<HostOp>(*op, c10::DispatchKey::PrivateUse1, fall_back ? Reports::kSlowAndFallback : Reports::kSlow);
    }
  }
  if (fall_back) return;
  for (const std::string_view name : kServedWhole) {
    for (const c10::DispatchKey key : {c10::DispatchKey::AutogradPrivateUse1, c10::DispatchKey::PrivateUse1}) {
      put_in_front<HostOp>(find_torch_op(name).value(), key, Reports::kNothing);
    }
  }
}

}  // namespace

bool stands_in_for_the_host() {
  return t_is_in_host_op && g_client_has_own_kernels;
}

}  // namespace npusim::chips

aclError npusimWatchHostOps(const char* names, bool fall_back) {
  using namespace npusim;
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(names);
    chips::watch_host_ops(names, fall_back);
  });
}
