// The limits that torch_npu puts on PyTorch's own ops. No call of the runtime shows them, so a check goes in front of
// each op's kernel in the dispatcher.
#include <ATen/core/dispatch/Dispatcher.h>

#include "ascend/npusim.h"
#include "sim/base/entry.h"
#include "sim/chips/limit.h"
#include "sim/chips/refusals.h"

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

// A tensor that is sparse, nested or being traced may have no sizes to show.
Value value_of_tensor(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  const bool has_sizes = tensor.layout() == at::kStrided && !tensor.is_nested() &&
                         !tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
  return {.kind = Value::Kind::kTensor, .tensor = &tensor, .ints = has_sizes ? tensor.sizes() : c10::IntArrayRef()};
}

bool is_memory_format(const c10::Argument& formal) {
  const auto optional = formal.real_type()->cast<c10::OptionalType>();
  return (optional ? optional->getElementType() : formal.real_type())->kind() == c10::TypeKind::MemoryFormatType;
}

Value value_of_argument(const c10::Argument& formal, const c10::IValue& given) {
  if (given.isTensor()) return value_of_tensor(given.toTensor());
  if (given.isInt() && is_memory_format(formal)) return text(name_of(given.toMemoryFormat()));
  if (given.isScalar() && !given.isComplexDouble()) return number(given.toScalar().toDouble());
  return {};
}

class CheckInFront final : public c10::OperatorKernel {
 public:
  CheckInFront(const Entry& entry, const c10::OperatorHandle& op, c10::DispatchKey key, bool may_raise)
      : name_(entry.name), kernel_(op.getComputedKernelForDispatchKey(key)), may_raise_(may_raise) {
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
    for (const Check& check : checks_) {
      c10::SmallVector<Value, 4> values;
      if (applies(*check.limit)) judge(check, formals, torch::jit::last(*stack, formals.size()), values);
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
             c10::SmallVector<Value, 4>& values) const {
    if (values.size() == check.positions.size()) return check_condition(name_, *check.limit, values, may_raise_);
    const int position = check.positions[values.size()];
    for_each_member(given[position], [&](const c10::IValue& member) {
      values.push_back(value_of_argument(formals[position], member));
      judge(check, formals, given, values);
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

// The dispatcher warns of a kernel that replaces another.
struct Silence final : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

struct Registrations : std::vector<c10::RegistrationHandleRAII> {};

void put_check_in_front(const Entry& entry, bool may_raise) {
  const size_t dot = entry.name.find('.');
  const std::string name(entry.name.substr(0, dot));
  const std::string overload(dot == std::string_view::npos ? "" : entry.name.substr(dot + 1));
  auto& dispatcher = c10::Dispatcher::singleton();
  const c10::OperatorHandle op = dispatcher.findSchemaOrThrow(name.c_str(), overload.c_str());

  std::vector keys{c10::DispatchKey::PrivateUse1};
  // Autograd takes a composite op apart before the device's key is reached.
  if (op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) && !op.hasKernelForDispatchKey(keys[0])) {
    keys.insert(keys.begin(), c10::DispatchKey::AutogradPrivateUse1);
  }
  for (const c10::DispatchKey key : keys) {
    auto kernel = c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<CheckInFront>(entry, op, key, may_raise));
    global<Registrations>().push_back(dispatcher.registerImpl(op.operator_name(), key, std::move(kernel), std::nullopt,
                                                              nullptr, "torch_npu's limits"));
  }
}

}  // namespace
}  // namespace npusim::chips

aclError npusimLimitTorchOps(bool may_raise) {
  using namespace npusim;
  return entry(__func__, [&] {
    if (!global<chips::Registrations>().empty()) return;
    chips::Silence silence;
    const c10::WarningUtils::WarningHandlerGuard guard(&silence);
    for (const chips::Entry& each : chips::kEntries) {
      if (chips::is_torch_op(each.name)) chips::put_check_in_front(each, may_raise);
    }
  });
}
