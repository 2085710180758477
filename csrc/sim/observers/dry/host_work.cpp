// Note [Large work on the host]
// A recipe loads, casts and initialises its whole model on the CPU before it shards it. So a dry run stands in front of
// the CPU's kernels too, and skips those that would write a large floating-point tensor, whose pages then stay
// untouched. The meta kernel gives the shapes. Whatever cannot be skipped runs on stand-ins, and its results are
// unknown.
#include <ATen/ExpandUtils.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/ones.h>
#include <c10/util/ScopeExit.h>
#include <dlfcn.h>
#include <sys/prctl.h>
#include <torch/library.h>

#include <set>

#include "sim/base/entry.h"
#include "sim/base/host.h"
#include "sim/chips/in_front.h"
#include "sim/observers/dry/guesses.h"
#include "sim/observers/dry/host_tensors.h"
#include "sim/observers/dry/unknown.h"

namespace npusim::dry {
namespace {

using Names = std::set<std::string_view>;

// Those that have no kernel of the CPU's own, and yet reach the bytes; and those that have one, and do not.
const Names kAlsoWatched = {"aten::copy_", "aten::convolution", "aten::convolution_backward"};
const Names kNotWatched = {"aten::is_set_to", "aten::set_", "aten::resize_", "aten::is_pinned"};

// They replace all of their first argument, whatever its shape.
const Names kFillers = {"aten::copy_", "aten::fill_", "aten::zero_", "aten::normal_", "aten::uniform_"};

thread_local bool t_is_inside_a_kernel = false;

// See PlainAten.
bool is_the_simulators() {
  const c10::impl::LocalDispatchKeySet keys = c10::impl::tls_local_dispatch_key_set();
  return keys.included_ == c10::DispatchKeySet(c10::DispatchKey::BackendSelect) &&
         keys.excluded_.isSupersetOf(c10::python_ks | c10::autocast_dispatch_keyset);
}

bool is_plain(const at::Tensor& tensor) {
  return tensor.defined() && tensor.is_cpu() && tensor.layout() == at::kStrided && tensor.has_storage();
}

bool has_floats(const at::Tensor& tensor) {
  return tensor.is_floating_point() || tensor.is_complex();
}

bool is_large(const at::Tensor& tensor) {
  return has_floats(tensor) && static_cast<size_t>(tensor.numel()) > kSmallFloats;
}

// NumPy, or another process, may look at any other.
bool is_torchs_alone(const at::Tensor& tensor) {
  return tensor.storage().resizable();
}

Doubt doubt_about(const at::Tensor& tensor) {
  return follows_host_tensors() && tensor.numel() ? global<Unknowns>().at(find_on_host(tensor)).doubt : Doubt::kNone;
}

template <class Visit>
void for_each_tensor(const c10::IValue& value, Visit&& visit) {
  if (value.isTensor() && is_plain(value.toTensor())) visit(value.toTensor());
  if (!value.isList()) return;
  for (const c10::IValue& item : value.toListRef()) for_each_tensor(item, visit);
}

template <class Change>
c10::IValue with_tensors(const c10::IValue& value, Change&& change) {
  if (value.isTensor()) return value.toTensor().defined() ? c10::IValue(change(value.toTensor())) : value;
  if (!value.isList()) return value;
  c10::impl::GenericList items(value.toList().elementType());
  for (const c10::IValue& item : value.toListRef()) items.push_back(with_tensors(item, change));
  return items;
}

at::Tensor like_on(c10::DeviceType device, const at::Tensor& tensor) {
  return at::empty_strided(tensor.sizes(), tensor.strides(), tensor.options().device(device));
}

bool is_written(const c10::Argument& argument) {
  return argument.alias_info() && argument.alias_info()->isWrite();
}

// One call, whose arguments are on the top of the stack.
class HostCall {
 public:
  HostCall(const c10::OperatorHandle& op, bool fills, c10::Stack& stack)
      : op_(op), schema_(op.schema()), fills_(fills), stack_(stack), first_(stack.size() - schema_.arguments().size()) {
    for (size_t i = 0; i < schema_.arguments().size(); ++i) {
      const c10::Argument& argument = schema_.arguments()[i];
      const bool is_read = !argument.is_out() && !(fills && i == 0);
      for_each_tensor(stack[first_ + i], [&](const at::Tensor& tensor) {
        has_large_ |= is_large(tensor);
        if (is_read) doubt_ = std::max(doubt_, doubt_about(tensor));
        if (is_written(argument)) written_.push_back(tensor);
      });
    }
  }

  // False if it has to run.
  bool skip() {
    if (!(has_large_ || copies_unknown_bytes()) || !std::ranges::all_of(written_, is_torchs_alone)) return false;
    std::optional<c10::Stack> results = fills_ ? filled() : rehearse();
    if (!results) return false;
    std::vector<at::Tensor> outputs(written_.begin(), written_.end());
    for (const c10::IValue& result : *results) for_each_tensor(result, [&](auto& each) { outputs.push_back(each); });
    const bool is_worth_it =
        doubt_ == Doubt::kUnknown ? std::ranges::all_of(outputs, has_floats) : std::ranges::any_of(outputs, is_large);
    if (!is_worth_it && !copies_unknown_bytes()) return false;
    std::ranges::for_each(outputs, make_unknown_on_host);
    if (copies_unknown_bytes()) global<Unknowns>().copy(find_on_host(written_[0]), find_on_host(source()));
    stack_.resize(first_);
    stack_.insert(stack_.end(), results->begin(), results->end());
    return true;
  }

  void run(c10::function_ref<void()> kernel) {
    if (!follows_host_tensors()) return kernel();
    for (size_t i = 0; i < schema_.arguments().size(); ++i) give_stand_ins(schema_.arguments()[i], stack_[first_ + i]);
    kernel();
    for (const at::Tensor& tensor : written_) note_result(tensor);
    if (doubt_ == Doubt::kNone) return;
    for (size_t i = first_; i < stack_.size(); ++i) {
      if (!stack_[i].isTensor() && !stack_[i].isList()) note_guess(kReadAStandIn, user_location());
      for_each_tensor(stack_[i], [&](const at::Tensor& tensor) { note_result(tensor); });
    }
  }

 private:
  // As a storage's clone does, and so copy.deepcopy.
  bool copies_unknown_bytes() const {
    if (doubt_ != Doubt::kUnknown || schema_.name() != "aten::copy_" || written_.empty()) return false;
    const at::Tensor& to = written_[0];
    return to.scalar_type() == at::kByte && source().scalar_type() == at::kByte && to.sizes() == source().sizes() &&
           to.is_contiguous() && source().is_contiguous() && to.nbytes() > kSmallFloats;
  }

  const at::Tensor& source() const { return stack_[first_ + 1].toTensor(); }

  std::optional<c10::Stack> filled() const {
    if (written_.empty()) return std::nullopt;
    if (schema_.name() == "aten::copy_" && !at::is_expandable_to(source().sizes(), written_[0].sizes()))
      return std::nullopt;
    return c10::Stack{written_[0]};
  }

  // The results with no values, if the meta kernel can tell their shapes, and no argument has to be resized.
  std::optional<c10::Stack> rehearse() const try {
    const auto to_meta = [](const at::Tensor& tensor) {
      return tensor.unsafeGetTensorImpl()->is_wrapped_number() ? tensor : like_on(at::kMeta, tensor);
    };
    c10::Stack twins;
    std::vector<c10::IValue> originals, changed;
    for (size_t i = 0; i < schema_.arguments().size(); ++i) {
      twins.push_back(with_tensors(stack_[first_ + i], to_meta));
      if (!is_written(schema_.arguments()[i])) continue;
      originals.push_back(stack_[first_ + i]);
      changed.push_back(twins.back());
    }
    op_.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::Meta), &twins);
    for (size_t i = 0; i < changed.size(); ++i) {
      if (changed[i].isTensor() && changed[i].toTensor().sizes() != originals[i].toTensor().sizes())
        return std::nullopt;
    }
    auto original = originals.begin();
    for (size_t i = 0; i < twins.size(); ++i) {
      if (!twins[i].isTensor() && !twins[i].isTensorList()) return std::nullopt;
      const auto to_cpu = [](const at::Tensor& tensor) { return like_on(at::kCPU, tensor); };
      twins[i] = is_written(schema_.returns()[i]) ? *original++ : with_tensors(twins[i], to_cpu);
    }
    return twins;
  } catch (const std::exception&) {
    return std::nullopt;  // the real kernel says what is wrong, if anything is
  }

  // A large one that is only read is replaced by one element, so that it stays untouched.
  static void give_stand_ins(const c10::Argument& argument, c10::IValue& value) {
    if (value.isTensor() && !is_written(argument) && is_plain(value.toTensor())) {
      const at::Tensor tensor = value.toTensor();
      if (is_large(tensor) && doubt_about(tensor) == Doubt::kUnknown)
        value = at::ones({}, tensor.options()).expand(tensor.sizes());
    }
    for_each_tensor(value, [](const at::Tensor& tensor) {
      if (tensor.numel()) global<Unknowns>().realize(find_on_host(tensor));
    });
  }

  void note_result(const at::Tensor& tensor) const {
    if (tensor.numel() == 0) return;
    if (doubt_ != Doubt::kNone) {
      if (!is_torchs_alone(tensor)) note_guess(kReadAStandIn, user_location());
      global<Unknowns>().set(follow_on_host(tensor), {doubt_, has_floats(tensor)});
    } else if (tensor.is_non_overlapping_and_dense()) {
      global<Unknowns>().set(find_on_host(tensor), {});
    }
  }

  const c10::OperatorHandle& op_;
  const c10::FunctionSchema& schema_;
  const bool fills_;
  c10::Stack& stack_;
  const size_t first_;
  c10::SmallVector<at::Tensor, 2> written_;
  Doubt doubt_ = Doubt::kNone;
  bool has_large_ = false;
};

class HostKernel final : public c10::OperatorKernel {
 public:
  explicit HostKernel(const c10::OperatorHandle& op)
      : original_(op.getComputedKernelForDispatchKey(c10::DispatchKey::CPU)),
        fills_(kFillers.contains(op.operator_name().name)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
    const auto kernel = [&] { original_.callBoxed(op, keys, stack); };
    if (t_is_inside_a_kernel || is_the_simulators()) return kernel();
    t_is_inside_a_kernel = true;
    const auto leave = c10::make_scope_exit([] { t_is_inside_a_kernel = false; });
    HostCall call(op, fills_, *stack);
    if (!call.skip()) call.run(kernel);
  }

 private:
  const c10::SafeKernelFunction original_;
  const bool fills_;
};

bool is_watched(const c10::OperatorHandle& op) {
  const std::string& name = op.operator_name().name;
  if (!name.starts_with("aten::") || !op.hasSchema() || kNotWatched.contains(name)) return false;
  if (!op.hasKernelForDispatchKey(c10::DispatchKey::CPU))
    return kAlsoWatched.contains(name) && op.operator_name().overload_name.empty();
  const auto is_view = [](const c10::Argument& result) { return result.alias_info() && !is_written(result); };
  const auto is_device = [](const c10::Argument& argument) { return argument.name() == "device"; };
  return std::ranges::none_of(op.schema().returns(), is_view) &&
         std::ranges::none_of(op.schema().arguments(), is_device);
}

bool is_unknown_on_host(const void* bytes, size_t size) {
  return global<Unknowns>().at(find_on_host(bytes, size)).doubt == Doubt::kUnknown;
}

}  // namespace

SIM_EXPORT void npusimSkipHostWork() {
  // A huge page would be spent on the allocator's header in front of each large tensor.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  if (void* ask = dlsym(RTLD_DEFAULT, "npuguardAskAboutWrites"))
    reinterpret_cast<void (*)(decltype(&is_unknown_on_host))>(ask)(is_unknown_on_host);

  chips::Silence silence;
  const c10::WarningUtils::WarningHandlerGuard guard(&silence);
  static auto& library = *new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CPU, __FILE__, __LINE__);
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    const auto op = c10::Dispatcher::singleton().findOp(name);
    if (!op || !is_watched(*op)) continue;
    library.impl(c10::toString(name).c_str(),
                 torch::CppFunction::makeFromBoxedFunctor(std::make_unique<HostKernel>(*op)));
  }
}

}  // namespace npusim::dry
