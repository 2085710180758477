// Where torch_npu treats PyTorch's own ops otherwise than this project's backend does. No call of the runtime shows
// that, so a check goes in front of each op's kernel in the dispatcher.
#include "ascend/npusim.h"
#include "sim/base/entry.h"
#include "sim/chips/in_front.h"
#include "sim/chips/limit.h"
#include "sim/chips/refusals.h"
#include "sim/chips/selection.h"

namespace npusim::chips {
namespace {

std::string_view name_of(c10::MemoryFormat format) {
  switch (format) {
    case c10::MemoryFormat::ChannelsLast:
      return "channels_last";
    case c10::MemoryFormat::ChannelsLast3d:
      return "channels_last_3d";
    case c10::MemoryFormat::Preserve:
      return "preserve_format";
    default:
      return "contiguous_format";
  }
}

// It lasts until this thread asks again. An op has at most one dtype among its arguments.
std::string_view name_of(c10::ScalarType dtype) {
  thread_local std::string name;
  name = dtype_name(dtype);
  return name;
}

// A tensor that is sparse, nested or being traced may have no sizes to show.
Value value_of_tensor(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  const bool has_sizes = tensor.layout() == at::kStrided && !tensor.is_nested() &&
                         !tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
  return {.kind = Value::Kind::kTensor, .tensor = &tensor, .ints = has_sizes ? tensor.sizes() : c10::IntArrayRef()};
}

bool is_of_kind(const c10::Argument& formal, c10::TypeKind kind) {
  const auto optional = formal.real_type()->cast<c10::OptionalType>();
  return (optional ? optional->getElementType() : formal.real_type())->kind() == kind;
}

Value value_of_argument(const c10::Argument& formal, const c10::IValue& given) {
  if (given.isTensor()) return value_of_tensor(given.toTensor());
  if (given.isDevice()) return text(given.toDevice().is_privateuseone() ? "npu" : "another device");
  if (given.isInt() && is_of_kind(formal, c10::TypeKind::MemoryFormatType)) {
    return text(name_of(given.toMemoryFormat()));
  }
  if (given.isInt() && is_of_kind(formal, c10::TypeKind::ScalarTypeType)) return text(name_of(given.toScalarType()));
  if (given.isString()) return text(given.toStringRef());
  if (given.isScalar() && !given.isComplexDouble()) return number(given.toScalar().toDouble());
  return {};
}

class CheckInFront final : public c10::OperatorKernel {
 public:
  CheckInFront(c10::SafeKernelFunction kernel, const Entry& entry, const c10::OperatorHandle& op, bool may_raise)
      : name_(entry.name), kernel_(std::move(kernel)), may_raise_(may_raise) {
    for (const int index : entry.limits) {
      Check& check = checks_.emplace_back(Check{&kLimits[index], {}});
      for (const std::string_view argument : check.limit->arguments) {
        const std::optional<int> position = op.schema().argumentIndexWithName(argument);
        TORCH_CHECK(position, "a limit names ", argument, ", which is no argument of ", name_);
        check.positions.push_back(*position);
      }
    }
  }

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    const auto& formals = op.schema().arguments();
    Breaches breaches;
    for (const Check& check : checks_) {
      c10::SmallVector<Value, 4> values;
      if (applies(*check.limit)) judge(check, formals, torch::jit::last(*stack, formals.size()), values, breaches);
    }
    kernel_.callBoxed(op, keys, stack);
  }

 private:
  struct Check {
    const Limit* limit;
    std::vector<int> positions;
  };

  // Finds the values that the condition still lacks. It has to hold for each member of a list.
  void judge(const Check& check, c10::ArrayRef<c10::Argument> formals, c10::ArrayRef<c10::IValue> given,
             c10::SmallVector<Value, 4>& values, Breaches& breaches) const {
    if (values.size() == check.positions.size())
      return breaches.check_condition(name_, *check.limit, values, may_raise_);
    const int position = check.positions[values.size()];
    for_each_member(given[position], [&](const c10::IValue& member) {
      values.push_back(value_of_argument(formals[position], member));
      judge(check, formals, given, values, breaches);
      values.pop_back();
    });
  }

  static void for_each_member(const c10::IValue& value, c10::function_ref<void(const c10::IValue&)> visit) {
    if (!value.isList()) return visit(value);
    for (const c10::IValue& member : value.toListRef()) for_each_member(member, visit);
  }

  const std::string_view name_;
  const c10::SafeKernelFunction kernel_;
  const bool may_raise_;
  std::vector<Check> checks_;
};

// A view of the result that works on the CPU and with CUDA may then raise: sgl-project/sglang issue 25592.
class ContiguousResult final : public c10::OperatorKernel {
 public:
  explicit ContiguousResult(c10::SafeKernelFunction kernel) : kernel_(std::move(kernel)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    kernel_.callBoxed(op, keys, stack);
    const at::Tensor result = stack->back().toTensor();
    if (!result.is_nested()) stack->back() = result.contiguous();
  }

 private:
  const c10::SafeKernelFunction kernel_;
};

void put_check_in_front(const Entry& entry, bool may_raise) {
  const auto needs_a_name = [](int index) { return kLimits[index].effect == Limit::Effect::kDiffers; };
  if (!selection().is_named && std::ranges::all_of(entry.limits, needs_a_name)) return;
  const c10::OperatorHandle op = find_torch_op(entry.name).value();
  std::vector keys{c10::DispatchKey::PrivateUse1};
  // Autograd takes a composite op apart before the device's key is reached.
  if (op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) && !op.hasKernelForDispatchKey(keys[0])) {
    keys.insert(keys.begin(), c10::DispatchKey::AutogradPrivateUse1);
  }
  for (const c10::DispatchKey key : keys) put_in_front<CheckInFront>(op, key, entry, op, may_raise);
}

void lay_attention_out_by_head() {
  const c10::OperatorHandle op = find_torch_op("aten::scaled_dot_product_attention").value();
  put_in_front<ContiguousResult>(op, c10::DispatchKey::AutogradPrivateUse1);
  put_in_front<ContiguousResult>(op, c10::DispatchKey::PrivateUse1);
}

}  // namespace
}  // namespace npusim::chips

aclError npusimLimitTorchOps(bool may_raise) {
  using namespace npusim;
  return entry(__func__, [&] {
    static std::atomic<bool> is_done{false};
    if (is_done.exchange(true)) return;
    for (const chips::Entry& each : chips::kEntries) {
      if (chips::is_torch_op(each.name)) chips::put_check_in_front(each, may_raise);
    }
    if (chips::selection().is_named) chips::lay_attention_out_by_head();
  });
}
