// The simulator's side of npusim_op.h.
#include "sim/custom/custom.h"

#include <map>

#include "sim/aclnn/phases.h"
#include "sim/base/global.h"
#include "sim/custom/arguments.h"
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

std::atomic<custom::Arrays (*)(const Call&, const custom::Arrays&, custom::Kernel)> g_harness{nullptr};

struct CustomOperator : Operator {
  op::Callback check;
  op::Callback compute;
};

void invoke(op::Callback callback, const Call& call, const custom::Arrays& buffers) {
  const custom::PackageValues values(call, buffers);
  const char* problem = callback(values.all.data(), values.all.size());
  TORCH_CHECK(!problem, problem);
}

// The author's check stands for the shape function.
Results check(Call& call) {
  invoke(static_cast<const CustomOperator&>(call.op()).check, call, {});
  return as_given(call);
}

// Outputs always get a buffer of their own, so a kernel need not mind an output that is also an input.
at::Tensor buffer_for(const at::Tensor& tensor, Access access) {
  if (!tensor.defined()) return tensor;
  if (access == Access::kRead) return wide(tensor).contiguous();
  return wide(tensor).clone(at::MemoryFormat::Contiguous);
}

void compute(Call& call) {
  std::vector<at::Tensor> buffers;
  for (size_t i = 0; i < call.tensors().size(); ++i) {
    buffers.push_back(buffer_for(call.tensors()[i], call.operands()[i].access));
  }
  const auto kernel = [&](const custom::Arrays& arrays) {
    invoke(static_cast<const CustomOperator&>(call.op()).compute, call, arrays);
  };
  if (const auto harness = g_harness.load()) {
    buffers = harness(call, buffers, kernel);
  } else {
    kernel(buffers);
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (call.operands()[i].access != Access::kRead) store(call.tensors()[i], buffers[i]);
  }
}

// An executor points at its operator, so each one lives for good.
struct Registry {
  std::mutex mutex;
  std::map<std::tuple<std::string, op::Callback, op::Callback>, CustomOperator> operators;
  std::map<op::Callback, std::string> parameters;  // by kernel
};

const Operator& operator_for(const char* name, op::Callback checker, op::Callback kernel) {
  auto& registry = global<Registry>();
  std::lock_guard lock(registry.mutex);
  const auto [entry, is_new] = registry.operators.try_emplace({name, checker, kernel});
  if (is_new) {
    entry->second = {{std::get<0>(entry->first).c_str(), check, compute}, checker, kernel};
    entry->second.signature = registry.parameters[kernel].c_str();
  }
  return entry->second;
}

}  // namespace

void custom::set_harness(Arrays (*harness)(const Call&, const Arrays&, Kernel)) {
  g_harness = harness;
}

SIM_EXPORT op::Plan npusimPlanCustom;
SIM_EXPORT op::Launch npusimLaunchCustom;
SIM_EXPORT op::Name npusimNameCustomParameters;

void npusimNameCustomParameters(op::Callback kernel, const char* names) {
  const std::lock_guard lock(global<Registry>().mutex);
  global<Registry>().parameters.try_emplace(kernel, names);
}

// A package of version 1 does not ask. Versions 1 and 2 have the same structs.
SIM_EXPORT aclnnStatus npusimAcceptCustom(const char* name, uint32_t version) {
  if (version <= NPUSIM_OP_VERSION) return ACL_SUCCESS;
  return report(
      name, {ACL_ERROR_INTERNAL_ERROR, c10::str("its package was built with version ", version,
                                                " of npusim_op.h, but this simulator has version ", NPUSIM_OP_VERSION,
                                                ": upgrade npu_backend, or build the package again")});
}

aclnnStatus npusimPlanCustom(const char* name, const op::Argument* arguments, uint64_t count, op::Callback checker,
                             op::Callback kernel, uint64_t* size, aclOpExecutor** executor) {
  return plan(operator_for(name, checker, kernel), size, executor, [&](Call& call) {
    for (const op::Argument& argument : std::span(arguments, count)) custom::add_argument(call, argument);
  });
}

aclnnStatus npusimLaunchCustom(const char* name, void* workspace, uint64_t size, aclOpExecutor* executor,
                               aclrtStream stream) {
  return launch(name, workspace, size, executor, stream);
}

}  // namespace npusim
