#include "sim/aclnn/phases.h"

#include <cmath>

#include "sim/aclnn/dtypes.h"
#include "sim/check/mode.h"
#include "sim/check/operators.h"
#include "sim/runtime/faults.h"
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
  if (value.isComplex()) return trace::quote(c10::str(value.toComplexDouble()));
  if (value.isUnsigned()) return std::to_string(value.toUInt64());
  if (!value.isFloatingPoint()) return std::to_string(value.toLong());
  char text[32];
  std::snprintf(text, sizeof(text), "%.17g", value.toDouble());
  return std::isfinite(value.toDouble()) ? text : trace::quote(text);
}

std::string json_tensor(const at::Tensor& tensor) {
  if (!tensor.defined()) return "null";
  return c10::str("{\"dtype\": \"", dtype_name(tensor.scalar_type()), "\", \"sizes\": ", json_ints(tensor.sizes()),
                  ", \"strides\": ", json_ints(tensor.strides()), "}");
}

void trace_arguments(const Call& call) {
  auto arguments = call.arguments();
  // The output that an in-place operator gives to its twin is not one of the client's arguments.
  if (arguments.size() > 1 && arguments.back().kind == Argument::Kind::kNull && arguments.back().first == 0) {
    arguments = arguments.slice(0, arguments.size() - 1);
  }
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
                     return trace::quote(argument.text);
                   default:
                     return "null";
                 }
               }));
}

Call::Ptr prepare(const Operator& op, c10::function_ref<void(Call&)> add_arguments) {
  Call::Ptr call = Call::begin(op);
  try {
    add_arguments(*call);
  } catch (const Error& error) {
    throw Error(ACLNN_ERR_PARAM_INVALID, c10::str("argument ", call->arguments().size(), ": ", error.what()));
  }
  if (trace::enabled()) trace_arguments(*call);
  call->validate();
  return call;
}

Call::Ptr take(const char* name, aclOpExecutor* executor) {
  Call::Ptr call = Call::take(executor);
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

void run(Call& call, const check::Operation* checked) {
  try {
    if (checked) check::follow_values(call, *checked);
    call.run();
  } catch (...) {
    const Error error = current_error(ACL_ERROR_RT_AICORE_EXCEPTION);
    throw Error(error.status, c10::str(call.op().name, " failed: ", error.what()));
  }
}

// An operator's fault fails the launch. A kernel's is asynchronous, as on a card: only a synchronisation reports it.
bool inject_fault(const char* name, Stream& stream) {
  const Error error(ACL_ERROR_RT_AICORE_EXCEPTION, c10::str(name, " failed: an injected fault"));
  if (faults::strikes(faults::Kind::kOperator, name)) throw error;
  if (!faults::strikes(faults::Kind::kKernel, name)) return false;
  stream.run([&stream, error] { stream.inherit(std::make_shared<Failure>(error)); });
  return true;
}

}  // namespace

aclnnStatus plan(const Operator& op, uint64_t* size, aclOpExecutor** executor,
                 c10::function_ref<void(Call&)> add_arguments) noexcept {
  const auto name = [&] { return std::string(op.name) + "GetWorkspaceSize"; };
  aclnnStatus status = ACL_SUCCESS;
  try {
    SIM_CHECK(size && executor, ACLNN_ERR_PARAM_INVALID, "the pointer to the size or to the executor is null");
    Call::Ptr call = prepare(op, add_arguments);
    *size = call->workspace_bytes();
    *executor = Call::give(std::move(call));
  } catch (...) {
    status = report(name().c_str(), current_error(ACLNN_ERR_PARAM_INVALID));
  }
  if (trace::enabled()) trace::write(name().c_str(), status);
  return status;
}

aclnnStatus launch(const char* name, void* workspace, uint64_t size, aclOpExecutor* executor,
                   aclrtStream handle) noexcept {
  return entry(name, [&] {
    Call::Ptr call = take(name, executor);
    if (trace::enabled()) trace_arguments(*call);
    const auto stream = stream_for_work(handle);
    check::OperationPtr checked;
    try {
      bind_memory(*call, workspace, size, stream->device());
      if (faults::armed() && inject_fault(name, *stream)) return;
      if (check::enabled()) checked = check::submit(*call, *stream);
    } catch (...) {
      throw stream->record_failure()->error;
    }
    stream->run([call = std::move(call), checked = std::move(checked)] { run(*call, checked.get()); });
  });
}

}  // namespace npusim
