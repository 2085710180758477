#include "ops/wheel_results.h"

#include <ATen/ops/constant_pad_nd_native.h>
#include <ATen/ops/max_pool2d_native.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <set>

#include "runtime/simulator_hooks.h"

namespace npu {
namespace {

auto& g_exceptions = *new std::set<std::string, std::less<>>();
bool g_may_raise = false;
thread_local bool t_keeps_pytorch_results = false;
thread_local int t_kernel_depth = 0;

at::Tensor max_pool2d(const at::Tensor& self, c10::IntArrayRef kernel_size, c10::IntArrayRef stride,
                      c10::IntArrayRef padding, c10::IntArrayRef dilation, bool ceil_mode) {
  return pool_without_indices(
      [&] { return at::native::max_pool2d(self, kernel_size, stride, padding, dilation, ceil_mode); });
}

// ATen makes these of a clone, which keeps its input's strides, and the op in place.
constexpr const char* kClonedOps[] = {"index_put", "index_fill.int_Scalar", "index_fill.int_Tensor"};

void run_cloned_op(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  op.callBoxedForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd, *stack);
  if (!t_keeps_pytorch_results) stack->back() = stack->back().toTensor().contiguous();
}

// ATen asks for the input's memory format.
at::Tensor constant_pad_nd(const at::Tensor& self, c10::IntArrayRef pad, const at::Scalar& value) {
  const bool is_plain = t_keeps_pytorch_results || self.suggest_memory_format() == at::MemoryFormat::Contiguous;
  return at::native::constant_pad_nd(is_plain ? self : self.clone(at::MemoryFormat::Contiguous), pad, value);
}

// The last argument of these is a memory format. torch_npu takes any but `Preserve` to mean a contiguous result.
constexpr const char* kFormatTakingOps[] = {"clone", "empty_like"};

void run_format_taking_op(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  c10::IValue& format = stack->back();
  if (!t_keeps_pytorch_results && !format.isNone() && format.toMemoryFormat() != at::MemoryFormat::Preserve) {
    format = at::MemoryFormat::Contiguous;
  }
  op.callBoxedForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd, *stack);
}

void warn_of_the_mask(const char* op) {
  const auto note = simulator_hooks().note_finding;
  if (!note) return;
  note("bug", op,
       "torch_npu differs: max pooling in one or two dimensions has other indices there\n"
       "  They are an int8 mask of another shape, which only its backward pass can read. Find them on the CPU.",
       "Ascend/op-plugin");
}

}  // namespace

bool detail::g_gives_wheel_results = false;

bool detail::has_wheel_result(const char* op) {
  return !t_keeps_pytorch_results && !g_exceptions.contains(op);
}

void detail::turn_into_wheel_result(const char* op, at::Tensor& result) {
  if (!result.defined() || result.layout() != at::kStrided || result.is_nested()) return;
  const bool may_be_indices = result.scalar_type() == at::kLong;
  if ((result.is_contiguous() && !may_be_indices) || !has_wheel_result(op)) return;
  result = result.contiguous();
  if (!may_be_indices) return;
  const std::string_view name = op;
  if (name == "aten::max_pool2d_with_indices") warn_of_the_mask(op);
  if (name == "aten::max_pool3d_with_indices" || name == "aten::adaptive_max_pool3d") result = result.to(at::kInt);
}

void detail::change_kernel_depth(int by) {
  t_kernel_depth += by;
}

void detail::refuse_channels_last(const char* op, const at::Tensor& made, int own_depth) {
  if (made.is_contiguous() || t_keeps_pytorch_results || t_kernel_depth > own_depth) return;
  const auto refuse = simulator_hooks().refuse_call;
  if (!refuse) return;
  const char* reason = "it cannot make a channels-last tensor. Leave out that format, or make the input contiguous";
  const char* source = "Ascend/pytorch, torch_npu/csrc/aten/common/TensorFactories.cpp";
  TORCH_CHECK(!refuse(op, reason, source, g_may_raise), op, " is refused by the torch_npu package: ", reason,
              ". Source: ", source);
}

void give_results_as_torch_npu(const std::vector<std::string>& exceptions, bool may_raise) {
  if (detail::g_gives_wheel_results) return;
  g_may_raise = may_raise;
  g_exceptions.insert(exceptions.begin(), exceptions.end());
  detail::g_gives_wheel_results = true;
  const auto library = [](c10::DispatchKey key) -> torch::Library& {
    return *new torch::Library(torch::Library::IMPL, "aten", key, __FILE__, __LINE__);
  };
  library(c10::DispatchKey::AutogradPrivateUse1).impl("max_pool2d", &max_pool2d);
  torch::Library& device = library(c10::DispatchKey::PrivateUse1).impl("max_pool2d", &max_pool2d);
  device.impl("constant_pad_nd", &constant_pad_nd);
  for (const char* name : kClonedOps) device.impl(name, torch::CppFunction::makeFromBoxedFunction<&run_cloned_op>());
  for (const char* name : kFormatTakingOps) {
    device.impl(name, torch::CppFunction::makeFromBoxedFunction<&run_format_taking_op>());
  }
}

bool keep_pytorch_results(bool keeps) {
  return std::exchange(t_keeps_pytorch_results, keeps);
}

at::Tensor pool_without_indices(c10::function_ref<at::Tensor()> pool) {
  at::Tensor result;
  {
    const auto restore = c10::make_scope_exit([kept = keep_pytorch_results(true)] { keep_pytorch_results(kept); });
    result = pool();
  }
  return has_contiguous_result("aten::max_pool2d") ? result.contiguous() : result;
}

}  // namespace npu
