// The simulator's side of npusim_op.h.
#include "sim/custom/custom.h"

#include <deque>
#include <map>

#include "include/npusim_op.h"
#include "sim/aclnn/formats.h"
#include "sim/aclnn/parameters.h"
#include "sim/aclnn/phases.h"
#include "sim/base/global.h"
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

std::atomic<custom::Arrays (*)(const Call&, const custom::Arrays&, custom::Kernel)> g_harness{nullptr};

struct CustomOperator : Operator {
  op::Callback check;
  op::Callback compute;
};

// `buffers` is parallel to the call's tensors, or empty for the check.
void invoke(op::Callback callback, const Call& call, const std::vector<at::Tensor>& buffers) {
  std::deque<std::vector<op::Tensor>> tensors;
  std::deque<std::vector<double>> reals;
  std::vector<op::Value> values;
  for (const Argument& argument : call.arguments()) {
    auto& views = tensors.emplace_back();
    auto& numbers = reals.emplace_back();
    for (size_t i = argument.first; i < argument.first + argument.count; ++i) {
      const at::Tensor& tensor = call.tensors()[i];
      if (!tensor.defined()) continue;
      views.push_back({buffers.empty() ? nullptr : buffers[i].mutable_data_ptr(), tensor.sizes().data(), tensor.dim(),
                       tensor.numel(), acl_dtype(tensor.scalar_type())});
    }
    op::Value value{.tensor_data = views.data(),
                    .tensor_count = views.size(),
                    .int_data = nullptr,
                    .int_count = 0,
                    .real_data = nullptr,
                    .real_count = 0,
                    .text = "",
                    .integer = 0,
                    .real = 0};
    if (argument.kind == Argument::Kind::kScalar) {
      value.real = argument.scalar.toComplexDouble().real();
      value.integer = argument.scalar.isIntegral(true) ? argument.scalar.toLong() : std::llround(value.real);
    } else if (argument.kind == Argument::Kind::kInts) {
      value.int_data = argument.ints.data();
      value.int_count = argument.ints.size();
    } else if (argument.kind == Argument::Kind::kScalars) {
      for (const at::Scalar& number : argument.scalars) numbers.push_back(number.toDouble());
      value.real_data = numbers.data();
      value.real_count = numbers.size();
    } else if (argument.kind == Argument::Kind::kText) {
      value.text = argument.text.c_str();
    }
    values.push_back(value);
  }
  const char* problem = callback(values.data(), values.size());
  TORCH_CHECK(!problem, problem);
}

// The author's check stands for the shape function.
Results check(Call& call) {
  invoke(static_cast<const CustomOperator&>(call.op()).check, call, {});
  return as_given(call);
}

// Outputs always get a buffer of their own, so a kernel need not mind an output that is also an input.
void compute(Call& call) {
  std::vector<at::Tensor> buffers;
  for (size_t i = 0; i < call.tensors().size(); ++i) {
    const at::Tensor& tensor = call.tensors()[i];
    const bool is_input = call.operands()[i].access == Access::kRead;
    buffers.push_back(!tensor.defined() ? tensor
                      : is_input        ? wide(tensor).contiguous()
                                        : wide(tensor).clone(at::MemoryFormat::Contiguous));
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

template <class Role>
void add_as(Call& call, const void* pointer) {
  Parameter<Role>::add(call, static_cast<typename Parameter<Role>::C>(pointer));
}

void add(Call& call, const op::Argument& argument) {
  using enum op::Argument::Kind;
  const Access access = argument.use == op::Argument::kRead    ? Access::kRead
                        : argument.use == op::Argument::kWrite ? Access::kWrite
                                                               : Access::kUpdate;
  switch (argument.kind) {
    case kTensor:
      return call.add(static_cast<const aclTensor*>(argument.pointer), access, /*optional=*/true);
    case kTensors:
      return call.add(static_cast<const aclTensorList*>(argument.pointer), access);
    case kScalar:
      return add_as<OptionalValue>(call, argument.pointer);
    case kInts:
      return add_as<Ints>(call, argument.pointer);
    case kBools:
      return add_as<Mask>(call, argument.pointer);
    case kText:
      return add_as<Text>(call, argument.pointer);
    case kInteger:
      return Parameter<int64_t>::add(call, argument.integer);
    case kReal:
      return Parameter<double>::add(call, argument.real);
    case kFloats:
      std::vector<at::Scalar>& numbers = call.add(Argument::Kind::kScalars).scalars;
      numbers =
          argument.pointer ? read(static_cast<const aclFloatArray*>(argument.pointer)) : std::vector<at::Scalar>();
      return;
  }
  call.add(Argument::Kind::kNull);
  throw Error(ACLNN_ERR_PARAM_INVALID, "npusim_op.h has no such kind of argument");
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
    for (const op::Argument& argument : std::span(arguments, count)) add(call, argument);
  });
}

aclnnStatus npusimLaunchCustom(const char* name, void* workspace, uint64_t size, aclOpExecutor* executor,
                               aclrtStream stream) {
  return launch(name, workspace, size, executor, stream);
}

}  // namespace npusim
