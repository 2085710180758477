#include "sim/aclnn/phases.h"

#include <cmath>

#include "sim/aclnn/executors.h"
#include "sim/aclnn/limits.h"
#include "sim/runtime/stream.h"

namespace npusim {
namespace {

template <class Items, class Format>
std::string json_array(const Items& items, Format&& format) {
  std::vector<std::string> parts;
  for (const auto& item : items) parts.push_back(format(item));
  return "[" + c10::Join(", ", parts) + "]";
}

std::string json_ints(c10::IntArrayRef ints) {
  return c10::str(ints);
}

std::string json_scalar(const c10::Scalar& value) {
  if (value.isBoolean()) return value.toBool() ? "true" : "false";
  if (value.isComplex()) return json::quote(c10::str(value.toComplexDouble()));
  if (value.isUnsigned()) return std::to_string(value.toUInt64());
  if (!value.isFloatingPoint()) return std::to_string(value.toLong());
  char text[32];
  std::snprintf(text, sizeof(text), "%.17g", value.toDouble());
  return std::isfinite(value.toDouble()) ? text : json::quote(text);
}

std::string json_tensor(const at::Tensor& tensor) {
  if (!tensor.defined()) return "null";
  return c10::str("{\"dtype\": \"", dtype_name(tensor.scalar_type()), "\", \"sizes\": ", json_ints(tensor.sizes()),
                  ", \"strides\": ", json_ints(tensor.strides()), "}");
}

C10_NOINLINE void trace_arguments(const Call& call, bool is_validated) {
  // The output that validate() gives an in-place operator is not one of the client's arguments.
  const auto arguments = call.arguments().slice(0, call.arguments().size() - (is_validated && call.op().in_place));
  trace::field("args", json_array(arguments, [&](const Argument& argument) -> std::string {
                 switch (argument.kind) {
                   case Argument::Kind::kTensor:
                     return json_tensor(call.tensors()[argument.first]);
                   case Argument::Kind::kTensors:
                     return json_array(call.tensors().slice(argument.first, argument.count), json_tensor);
                   case Argument::Kind::kScalar:
                     return json_scalar(argument.scalar);
                   case Argument::Kind::kScalars:
                     return json_array(argument.scalars, json_scalar);
                   case Argument::Kind::kInts:
                     return json_ints(argument.ints);
                   case Argument::Kind::kText:
                     return json::quote(argument.text);
                   default:
                     return "null";
                 }
               }));
}

CallPtr prepare(const Operator& op, c10::function_ref<void(Call&)> add_arguments) {
  CallPtr call = begin_call(op);
  try {
    add_arguments(*call);
  } catch (const Error& error) {
    throw Error(ACLNN_ERR_PARAM_INVALID,
                c10::str(op.describe_argument(call->arguments().size() - 1), ": ", error.what()));
  }
  if (trace::enabled()) trace_arguments(*call, /*is_validated=*/false);
  check_limits(*call);
  call->validate();
  return call;
}

CallPtr take(const char* name, aclOpExecutor* executor) {
  CallPtr call = take_call(executor);
  SIM_CHECK(call->op().name == name || std::string_view(call->op().name) == name, ACLNN_ERR_PARAM_INVALID,
            "the executor is one of ", call->op().name);
  return call;
}

void bind_memory(Call& call, void* workspace, uint64_t size, int device) {
  for (const Operand& operand : call.operands()) check_reachable(operand.span, device);
  const size_t needed = call.workspace_bytes();
  if (needed == 0) return;
  SIM_CHECK(workspace && size >= needed, ACLNN_ERR_PARAM_INVALID, "it needs a workspace of ", needed,
            " bytes, but was given ", workspace ? size : 0);
  call.set_workspace(device_span(workspace, needed));
  check_reachable(call.workspace(), device);
}

}  // namespace

aclnnStatus plan(const Operator& op, uint64_t* size, aclOpExecutor** executor,
                 c10::function_ref<void(Call&)> add_arguments) noexcept {
  const auto name = [&] { return std::string(op.name) + "GetWorkspaceSize"; };
  aclnnStatus status = ACL_SUCCESS;
  try {
    SIM_CHECK(size && executor, ACLNN_ERR_PARAM_INVALID, "the pointer to the size or to the executor is null");
    CallPtr call = prepare(op, add_arguments);
    *size = call->workspace_bytes();
    *executor = give_call(std::move(call));
  } catch (...) {
    status = report(name().c_str(), current_error(ACLNN_ERR_PARAM_INVALID));
  }
  if (trace::enabled()) trace::write(name().c_str(), status);
  return status;
}

aclnnStatus launch(const char* name, void* workspace, uint64_t size, aclOpExecutor* executor,
                   aclrtStream handle) noexcept {
  return entry(name, [&] {
    CallPtr call = take(name, executor);
    if (trace::enabled()) trace_arguments(*call, /*is_validated=*/true);
    const auto stream = stream_for_work(handle);
    bind_memory(*call, workspace, size, stream->device());
    stream->submit(std::move(call));
  });
}

}  // namespace npusim
