// torch_npu has few kernels for sparse tensors, and no fallback. This makes another client refuse the other ops too.
#include <c10/util/ScopeExit.h>

#include <set>
#include <sstream>

#include "sim/base/entry.h"
#include "sim/chips/in_front.h"
#include "sim/chips/limit.h"
#include "sim/chips/refusals.h"

namespace npusim::chips {
namespace {

constexpr Limit kNoSparseKernel{.chips = ~ChipSet{0},
                                .status = ACLNN_ERR_PARAM_INVALID,
                                .accepts = "only dense operands",
                                .source = "the kernels that the torch_npu wheel registers",
                                .only_with = 0,
                                .arguments = {},
                                .spared = {},
                                .refused = 0,
                                .of = Limit::Of::kEvery,
                                .rank = Limit::kAny,
                                .length = Limit::kAny,
                                .holds = nullptr,
                                .is_lacking = false,
                                .effect = Limit::Effect::kRefused};

// The ops of which this client makes a kernel say nothing of torch_npu's.
thread_local bool t_is_in_sparse_op = false;

class SparseOp final : public c10::OperatorKernel {
 public:
  SparseOp(c10::SafeKernelFunction kernel, bool is_refused, bool may_raise)
      : kernel_(std::move(kernel)), is_refused_(is_refused), may_raise_(may_raise) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    const bool is_nested = std::exchange(t_is_in_sparse_op, true);
    const auto restore = c10::make_scope_exit([is_nested] { t_is_in_sparse_op = is_nested; });
    if (is_refused_ && !is_nested) {
      const auto passed = [] { return std::string("an operand is sparse"); };
      refuse(c10::toString(op.operator_name()), kNoSparseKernel, passed, may_raise_);
    }
    kernel_.callBoxed(op, keys, stack);
  }

 private:
  const c10::SafeKernelFunction kernel_;
  const bool is_refused_;
  const bool may_raise_;
};

bool is_composite(const c10::OperatorHandle& op) {
  using enum c10::DispatchKey;
  return op.hasKernelForDispatchKey(CompositeImplicitAutograd) || op.hasKernelForDispatchKey(CompositeExplicitAutograd);
}

void limit_layout(c10::DispatchKey key, c10::DispatchKey cpu_key, const char* names, bool may_raise) {
  std::istringstream words(names);
  const std::set<std::string> served{std::istream_iterator<std::string>(words), {}};
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
    if (!op || !name.name.starts_with("aten::") || !op->hasComputedKernelForDispatchKey(key)) continue;
    const bool is_refused = !is_composite(*op) && !served.contains(c10::toString(name));
    if (op->hasKernelForDispatchKey(key) || (is_refused && op->hasKernelForDispatchKey(cpu_key))) {
      put_in_front<SparseOp>(*op, key, is_refused, may_raise);
    }
  }
}

}  // namespace
}  // namespace npusim::chips

aclError npusimLimitSparseOps(const char* coo_ops, const char* compressed_ops, bool may_raise) {
  using namespace npusim;
  return entry(__func__, [&] {
    using enum c10::DispatchKey;
    SIM_CHECK_POINTER(coo_ops);
    SIM_CHECK_POINTER(compressed_ops);
    chips::limit_layout(SparsePrivateUse1, SparseCPU, coo_ops, may_raise);
    chips::limit_layout(SparseCsrPrivateUse1, SparseCsrCPU, compressed_ops, may_raise);
  });
}
