#include "ops/wheel_results.h"

#include <ATen/ops/_to_copy_native.h>
#include <ATen/ops/clone_native.h>
#include <ATen/ops/constant_pad_nd_native.h>
#include <ATen/ops/empty_like_native.h>
#include <ATen/ops/max_pool2d_native.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <set>

#include "ops/other_strides.h"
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
  const KernelScope scope;
  op.callBoxedForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd, *stack);
  stack->back() = as_result(op.operator_name().name.c_str(), std::move(stack->back()).toTensor());
}

// ATen asks for the input's memory format.
at::Tensor constant_pad_nd(const at::Tensor& self, c10::IntArrayRef pad, const at::Scalar& value) {
  const KernelScope scope;
  const char* op = "aten::constant_pad_nd";
  const bool is_plain = !has_contiguous_result(op) || self.suggest_memory_format() == at::MemoryFormat::Contiguous;
  return as_result(op,
                   at::native::constant_pad_nd(is_plain ? self : self.clone(at::MemoryFormat::Contiguous), pad, value));
}

using Format = std::optional<at::MemoryFormat>;

// A limit of its own refuses the format, and the call should be one finding.
at::Tensor to_copy(const at::Tensor& self, std::optional<at::ScalarType> dtype, std::optional<at::Layout> layout,
                   std::optional<at::Device> device, std::optional<bool> pin_memory, bool non_blocking, Format format) {
  const KernelScope scope;
  return at::native::_to_copy(self, dtype, layout, device, pin_memory, non_blocking, format);
}

// torch_npu takes any format but `Preserve` to mean a contiguous result.
at::Tensor make_in_format(const char* op, Format format, c10::function_ref<at::Tensor(Format)> make) {
  if (format != at::MemoryFormat::ChannelsLast && format != at::MemoryFormat::ChannelsLast3d) return make(format);
  if (has_contiguous_result(op)) return make(at::MemoryFormat::Contiguous);
  const KernelScope scope;
  return as_result(op, make(format));
}

at::Tensor clone(const at::Tensor& self, Format format) {
  return make_in_format("aten::clone", format, [&](Format chosen) { return at::native::clone(self, chosen); });
}

at::Tensor empty_like(const at::Tensor& self, std::optional<at::ScalarType> dtype, std::optional<at::Layout> layout,
                      std::optional<at::Device> device, std::optional<bool> pin_memory, Format format) {
  at::Tensor made = make_in_format("aten::empty_like", format, [&](Format chosen) {
    return at::native::empty_like(self, dtype, layout, device, pin_memory, chosen);
  });
  if (!made.is_contiguous()) detail::follow_copy(made, self);
  return made;
}

bool has_input_with_other_strides(const at::TensorIteratorBase& operands) {
  for (int i = 0; i < operands.ninputs(); ++i) {
    if (has_other_strides(operands.input_base(i))) return true;
  }
  return false;
}

void warn_of_the_mask(const char* op) {
  const auto note = simulator_hooks().note_finding;
  if (!note) return;
  note("bug", op,
       "torch_npu differs: max pooling in one or two dimensions has other indices there\n"
       "  They are an int8 mask of another shape, which only its backward pass can read. Find them on the CPU.",
       "Ascend/op-plugin");
}

void turn_into_wheel_result(const char* op, at::Tensor& result) {
  const bool may_be_indices = result.scalar_type() == at::kLong;
  if ((result.is_contiguous() && !may_be_indices) || !detail::has_wheel_result(op)) return;
  result = result.contiguous();
  if (!may_be_indices) return;
  const std::string_view name = op;
  if (name == "aten::max_pool2d_with_indices") warn_of_the_mask(op);
  if (name == "aten::max_pool3d_with_indices" || name == "aten::adaptive_max_pool3d") result = result.to(at::kInt);
}

}  // namespace

bool detail::g_follows_wheel = false;
bool detail::g_gives_wheel_results = false;

bool detail::has_wheel_result(const char* op) {
  return !t_keeps_pytorch_results && !g_exceptions.contains(op);
}

void detail::follow_result(const char* op, at::Tensor& result) {
  if (!result.defined() || result.layout() != at::kStrided || result.is_nested()) return;
  if (g_gives_wheel_results) return turn_into_wheel_result(op, result);
  if (!result.is_contiguous() && t_kernel_depth == 1 && !g_exceptions.contains(op)) note_other_strides(result);
}

void detail::follow_copy(const at::Tensor& dst, const at::Tensor& src) {
  if (dst.strides() == src.strides() && has_other_strides(src)) note_other_strides(dst);
}

void detail::change_kernel_depth(int by) {
  t_kernel_depth += by;
}

void detail::refuse_channels_last(const char* op, const at::Tensor& made, int own_depth,
                                  const at::TensorIteratorBase* operands) {
  if (made.is_contiguous() || t_keeps_pytorch_results || t_kernel_depth > own_depth) return;
  const auto refuse = simulator_hooks().refuse_call;
  if (!refuse) return;
  if (own_depth > 0 && !g_exceptions.contains(op)) return;
  if (operands && has_input_with_other_strides(*operands)) return note_other_strides(made);
  if (were_other_strides_noted()) {
    note_gap("torch_npu's strides are not simulated with no chip named, and ", op,
             " is refused if they are channels-last here too. Name a chip, as in --chip 910B");
    return note_other_strides(made);
  }
  const char* reason = "it cannot make a channels-last tensor. Leave out that format, or make the input contiguous";
  const char* source = "Ascend/pytorch, torch_npu/csrc/aten/common/TensorFactories.cpp";
  TORCH_CHECK(!refuse(op, reason, source, g_may_raise), op, " is refused by the torch_npu package: ", reason,
              ". Source: ", source);
}

void follow_torch_npu(const std::vector<std::string>& exceptions, bool is_chip_named, bool may_raise) {
  if (std::exchange(detail::g_follows_wheel, true)) return;
  g_may_raise = may_raise;
  g_exceptions.insert(exceptions.begin(), exceptions.end());
  detail::g_gives_wheel_results = is_chip_named;
  const auto library = [](c10::DispatchKey key) -> torch::Library& {
    return *new torch::Library(torch::Library::IMPL, "aten", key, __FILE__, __LINE__);
  };
  torch::Library& device = library(c10::DispatchKey::PrivateUse1);
  device.impl("_to_copy", TORCH_FN(to_copy));
  device.impl("clone", TORCH_FN(clone));
  device.impl("empty_like", TORCH_FN(empty_like));
  device.impl("constant_pad_nd", TORCH_FN(constant_pad_nd));
  for (const char* name : kClonedOps) device.impl(name, torch::CppFunction::makeFromBoxedFunction<&run_cloned_op>());
  if (!is_chip_named) return;
  device.impl("max_pool2d", TORCH_FN(max_pool2d));
  library(c10::DispatchKey::AutogradPrivateUse1).impl("max_pool2d", TORCH_FN(max_pool2d));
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
