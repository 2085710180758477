#include "ops/fallback.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/PhiloxRNGEngine.h>
#include <ATen/native/CPUFallback.h>
#include <c10/util/env.h>
#include <torch/library.h>

#include "ops/devices.h"
#include "runtime/capture.h"
#include "runtime/generator.h"
#include "runtime/simulator_hooks.h"
#include "runtime/stream.h"

namespace npu {
namespace {

// Arguments that CUDA, too, takes on the CPU.
constexpr std::string_view kHostArguments[] = {"input_lengths", "target_lengths", "scalars"};

struct Counts {
  std::mutex mutex;
  std::map<std::string, int64_t> calls;
  std::set<std::string> warned;
};

Counts& counts() {
  static auto& instance = *new Counts();
  return instance;
}

bool is_written(const c10::Argument& argument) {
  return argument.alias_info() && argument.alias_info()->isWrite();
}

template <class Visit>
void for_each_tensor(const c10::IValue& value, Visit&& visit) {
  if (value.isTensor() && value.toTensor().defined()) visit(value.toTensor());
  if (!value.isList()) return;
  for (const c10::IValue& item : value.toListRef()) for_each_tensor(item, visit);
}

c10::Device common_device(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments) {
  std::optional<c10::Device> device;
  for (const c10::IValue& value : arguments) {
    if (!device && value.isDevice() && value.toDevice().is_privateuseone()) device = value.toDevice();
    for_each_tensor(value, [&](const at::Tensor& tensor) {
      if (!device && tensor.is_privateuseone()) device = tensor.device();
    });
  }
  for (size_t i = 0; device && i < arguments.size(); ++i) {
    const c10::Argument& formal = schema.arguments()[i];
    const bool host_allowed = arguments[i].isOptionalTensorList() || std::ranges::count(kHostArguments, formal.name());
    for_each_tensor(arguments[i], [&](const at::Tensor& tensor) {
      if (tensor.device() == *device || (host_allowed && tensor.is_cpu())) return;
      if (is_written(formal) || !is_host_scalar(tensor)) throw_mixed_devices(*device, tensor.device(), schema.name());
    });
  }
  return device.value_or(c10::Device(kNPU));
}

// A CPU generator whose whole state follows from the npu generator's seed and offset. Seeding it would use 32 bits.
at::Generator cpu_generator(Philox philox) {
  at::Philox4_32 source(philox.seed, philox.offset, 0);
  at::mt19937 engine;
  at::mt19937_data_pod data = engine.data();
  for (uint32_t& word : data.state_) word = source();
  engine.set_data(data);
  at::Generator generator = at::detail::createCPUGenerator();
  generator.get<at::CPUGeneratorImpl>()->set_engine(engine);
  return generator;
}

bool is_generator(const c10::Argument& argument) {
  const auto optional = argument.type()->cast<c10::OptionalType>();
  return (optional ? optional->getElementType() : argument.type())->kind() == c10::GeneratorType::Kind;
}

// Batch norm updates its running statistics although its schema does not say so.
bool is_secretly_written(const c10::FunctionSchema& schema, const c10::Argument& argument) {
  return argument.name().starts_with("running_") && !is_written(argument) && !schema.name().ends_with("backward");
}

c10::DispatchKey cpu_key(c10::ArrayRef<c10::IValue> arguments) {
  c10::DispatchKeySet keys;
  for (const c10::IValue& value : arguments)
    for_each_tensor(value, [&](const at::Tensor& t) { keys = keys | t.key_set(); });
  using enum c10::DispatchKey;
  if (keys.has(SparseCsr)) return SparseCsrCPU;
  if (keys.has(Sparse)) return SparseCPU;
  return keys.has(Quantized) ? QuantizedCPU : CPU;
}

[[noreturn]] void forbid(const std::string& op, std::string_view reason) {
  C10_THROW_ERROR(
      NotImplementedError,
      c10::str(op, " cannot run on npu, and NPU_BACKEND_FALLBACK=error forbids the CPU fallback: ", reason));
}

// Takes the op's arguments from the end of `stack`, and leaves its results there.
void call_cpu_kernel(const c10::OperatorHandle& op, torch::jit::Stack* stack,
                     c10::function_ref<Philox(const c10::IValue&)> draw) {
  const c10::FunctionSchema& schema = op.schema();
  const size_t first = stack->size() - schema.arguments().size();
  std::vector<std::pair<at::Tensor, at::Tensor>> write_back;
  for (size_t i = 0; i < schema.arguments().size(); ++i) {
    const c10::Argument& formal = schema.arguments()[i];
    c10::IValue& value = (*stack)[first + i];
    if (is_generator(formal)) {
      value = cpu_generator(draw(value));
    } else if (value.isTensor() && value.toTensor().defined() && is_secretly_written(schema, formal)) {
      value = write_back.emplace_back(value.toTensor(), value.toTensor().cpu()).second;
    }
  }
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true, cpu_key(c10::ArrayRef(*stack).slice(first)));
  for (const auto& [original, updated] : write_back) original.copy_(updated);
}

c10::IValue cloned(const c10::IValue& value) {
  if (value.isTensor() && value.toTensor().defined()) return value.toTensor().clone();
  if (!value.isTensorList()) return value;
  std::vector<at::Tensor> tensors = value.toTensorVector();
  for (at::Tensor& tensor : tensors) tensor = tensor.clone();
  return tensors;
}

// Lets the CPU's kernel raise its own error for a wrong call, and changes nothing.
void rehearse(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments) {
  torch::jit::Stack stack;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const c10::Argument& formal = op.schema().arguments()[i];
    const bool written = is_written(formal) || is_secretly_written(op.schema(), formal);
    stack.push_back(written ? cloned(arguments[i]) : arguments[i]);
  }
  call_cpu_kernel(op, &stack, [](const c10::IValue&) { return Philox{}; });
}

// What an op writes, if that includes a list: see count_writes().
std::vector<at::Tensor> written_with_list(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments) {
  std::vector<at::Tensor> written;
  bool has_list = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!is_written(schema.arguments()[i])) continue;
    has_list |= arguments[i].isList();
    for_each_tensor(arguments[i], [&](const at::Tensor& tensor) { written.push_back(tensor); });
  }
  return has_list ? written : std::vector<at::Tensor>();
}

// Note [A wrong call is no fallback]
// The runtime refuses a wrong call just as it refuses one that it has no kernel for. The CPU tells them apart, so a
// call is counted, or forbidden, only once the CPU has accepted it. Ops other than ATen's may have effects that their
// schema does not show, and are forbidden untried.
void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack, std::string_view reason) {
  const c10::FunctionSchema& schema = op.schema();
  const size_t first = stack->size() - schema.arguments().size();
  const c10::ArrayRef<c10::IValue> arguments = c10::ArrayRef(*stack).slice(first);
  const c10::Device device = common_device(schema, arguments);
  const std::string name = c10::toString(schema.operator_name());
  expect_not_captured(name, device, reason);
  const bool has_kernel = op.hasComputedKernelForDispatchKey(cpu_key(arguments));
  if (fallback_policy() == FallbackPolicy::kError) {
    if (has_kernel && name.starts_with("aten::")) rehearse(op, arguments);
    forbid(name, reason);
  }
  TORCH_CHECK_NOT_IMPLEMENTED(has_kernel, "Could not run '", name, "' on npu: ", reason,
                              ". The CPU has no kernel for it to fall back on");

  const std::vector<at::Tensor> written = written_with_list(schema, arguments);
  call_cpu_kernel(op, stack,
                  [&](const c10::IValue& given) { return next_philox(given.toOptional<at::Generator>(), device); });
  count_writes(written);
  note_fallback(name, reason);

  // ATen puts results on the first argument's device, which is the CPU if that was a scalar.
  for (size_t i = 0; i < schema.returns().size(); ++i) {
    c10::IValue& result = (*stack)[first + i];
    if (result.isTensor() && result.toTensor().defined() && result.toTensor().is_cpu()) {
      result = result.toTensor().to(device);
    }
  }
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<fall_back>());
}

}  // namespace

void fall_back(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  run_on_cpu(op, stack, "it has no npu kernel");
}

FallbackPolicy fallback_policy() {
  const std::string value = c10::utils::get_env("NPU_BACKEND_FALLBACK").value_or("");
  if (value.empty() || value == "warn") return FallbackPolicy::kWarn;
  if (value == "error") return FallbackPolicy::kError;
  TORCH_CHECK(value == "allow", "NPU_BACKEND_FALLBACK is '", value, "'; it accepts warn, error or allow");
  return FallbackPolicy::kAllow;
}

void expect_not_captured(const std::string& op, c10::Device device, std::string_view reason) {
  TORCH_CHECK(!capture_of(current_stream(device.index())), op,
              " would fall back to the CPU, which cannot be captured in a graph: ", reason);
}

void note_fallback(const std::string& op, std::string_view reason) {
  const FallbackPolicy policy = fallback_policy();
  if (policy == FallbackPolicy::kError) forbid(op, reason);
  std::unique_lock lock(counts().mutex);
  ++counts().calls[op];
  const bool warn = policy == FallbackPolicy::kWarn && counts().warned.insert(op).second;
  lock.unlock();
  if (const auto hook = simulator_hooks().note_finding) hook("fallback", op.c_str(), std::string(reason).c_str(), "");
  if (warn) TORCH_WARN(op, " falls back to the CPU: ", reason, ". NPU_BACKEND_FALLBACK=allow silences this warning.");
}

std::map<std::string, int64_t> fallback_counts() {
  std::lock_guard lock(counts().mutex);
  return counts().calls;
}

void reset_fallback_counts() {
  std::lock_guard lock(counts().mutex);
  counts().calls.clear();
}

bool attempt(c10::function_ref<void()> launch) {
  try {
    launch();
    return true;
  } catch (const LaunchError& error) {
    if (!error.refused()) throw;
    return false;
  }
}

void count_writes(at::TensorList tensors) {
  for (const at::Tensor& tensor : tensors) {
    if (tensor.defined()) tensor.unsafeGetTensorImpl()->bump_version();
  }
}

std::vector<c10::IValue> recover(const LaunchError& error, const char* op, const char* overload,
                                 std::initializer_list<c10::IValue> arguments) {
  const c10::OperatorHandle handle = c10::Dispatcher::singleton().findSchemaOrThrow(op, overload);
  TORCH_CHECK(error.refused(), handle.operator_name(), ": ", error.msg());
  torch::jit::Stack stack(arguments);
  run_on_cpu(handle, &stack, error.msg());
  return stack;
}

}  // namespace npu
