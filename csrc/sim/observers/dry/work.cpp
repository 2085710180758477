#include "sim/observers/dry/work.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <c10/util/accumulate.h>

#include "sim/aclnn/call.h"
#include "sim/aclnn/plain_aten.h"
#include "sim/ascendc/launch.h"
#include "sim/observers/dry/blind_kernels.h"
#include "sim/observers/dry/guesses.h"

namespace npusim::dry {
namespace {

// In elements. Masks and positions are larger than the other things that steer a program, and stand-ins are worth less
// arithmetic than real values.
constexpr size_t kSmallIntegers = size_t{4} << 20;
constexpr size_t kSmallUnknownFloats = size_t{4} << 10;

// These choose the best few. Where that is among at most so many, it is taken for routing to experts.
constexpr std::string_view kChoosers[] = {"aclnnTopk", "aclnnMoeGatingTopK", "aclnnMoeGatingTopKSoftmax"};
constexpr int64_t kMostExperts = 1024;

bool is_float(const Touch& touch) {
  return touch.view && (touch.view->is_floating_point() || touch.view->is_complex());
}

bool is_small(const Touch& touch, size_t most_floats, size_t most_integers = kSmallIntegers) {
  if (!touch.view) return touch.span.size <= kSmallIntegers;
  const size_t elements = std::max<size_t>(touch.span.size / touch.view->itemsize(), touch.view->numel());
  return elements <= (is_float(touch) ? most_floats : most_integers);
}

bool keeps_some_values(const Touch& touch) {
  return reads(touch.access) || (touch.view && !touch.view->is_non_overlapping_and_dense());
}

bool writes_to_the_host(const Touch& touch) {
  const Allocation* const allocation = touch.span.allocation.get();
  return writes(touch.access) && allocation &&
         (allocation->device == kHost || allocation->kind == Allocation::Kind::kBorrowed);
}

Flow flow_of(const Call& call, const Operand& operand) {
  return call.arguments()[operand.argument].flow;
}

bool has_data_dependent_shape(const Call& call) {
  return std::ranges::any_of(call.operands(), [](const Operand& operand) { return operand.resizable != nullptr; });
}

bool is_index_output(const Call& call, const Operand& operand) {
  return writes(operand.access) && flow_of(call, operand) == Flow::kIndex && operand.span.size;
}

std::optional<int64_t> integer_argument(const Call& call, std::string_view name) {
  for (size_t i = 0; i < call.arguments().size(); ++i) {
    const Argument& argument = call.arguments()[i];
    if (argument.kind == Argument::Kind::kScalar && call.op().parameter(i) == name) return argument.scalar.toLong();
  }
  return std::nullopt;
}

// A shape is really computed if all that decides it is small, and known or assumed.
bool can_tell_shape(const Call& call, Unknowns& unknowns) {
  for (size_t i = 0; i < call.operands().size(); ++i) {
    const Operand& operand = call.operands()[i];
    if (!reads(operand.access) || !operand.span.size) continue;
    if (!is_small({operand.span, operand.access, &call.tensors()[i]}, kSmallIntegers, kLargestMap)) return false;
    if (flow_of(call, operand) != Flow::kGathered && unknowns.at(operand.span).doubt == Doubt::kUnknown) return false;
  }
  return true;
}

// What an operator with a bool or integer result gives for tensors of one element, such as isfinite for a stand-in.
double result_in_miniature(const Call& call, const at::Tensor& output, Unknowns& unknowns) try {
  if (std::ranges::none_of(call.operands(), reads, &Operand::access) || call.may_block()) return 0;
  // A package's kernel may rely on the shapes that its check has accepted.
  if (call.op().index < 0) return 0;
  std::vector<std::array<uint64_t, 2>> elements(call.tensors().size());
  std::vector<at::Tensor> tensors = call.tensors().vec();
  at::Tensor result;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Span& span = call.operands()[i].span;
    if (!span.size) continue;
    const bool is_output = tensors[i].is_same(output);
    unknowns.read({span.allocation, span.bytes, tensors[i].itemsize()}, reinterpret_cast<char*>(elements[i].data()));
    tensors[i] = at::from_blob(elements[i].data(), c10::DimVector(tensors[i].dim(), 1), tensors[i].scalar_type());
    if (is_output) result = tensors[i];
  }
  Call twin = call.with_tensors(std::move(tensors));
  twin.op().results(twin);  // a kernel relies on the shapes that this accepts
  twin.op().kernel(twin);
  return result.item<double>();
} catch (const std::exception&) {
  return 0;
}

// Positions that are valid, distinct along `dim`, and spread evenly. They start in the middle, since a vocabulary keeps
// the tokens that end a text at its ends.
at::Tensor spread_positions(c10::IntArrayRef sizes, int64_t choices, std::optional<int64_t> dim) {
  const at::Tensor all = at::arange(choices / 2, choices / 2 + c10::multiply_integers(sizes), at::kLong) % choices;
  if (!dim || sizes.empty()) return all.view(sizes);
  return all.view(all.view(sizes).movedim(*dim, -1).sizes()).movedim(-1, *dim);
}

// Of the last routing that was made up.
struct Routing {
  int64_t tokens = 0, experts = 0, k = 0;
};
thread_local Routing t_routing;

// Where experts have a capacity, each then chooses among all tokens by the same scores. It takes its own first.
at::Tensor tokens_within_capacity(int64_t capacity) {
  const auto [tokens, experts, k] = t_routing;
  const at::Tensor chosen = spread_positions({tokens, k}, experts, -1);
  const at::Tensor is_own = at::zeros({tokens, experts}, at::kBool).scatter_(1, chosen, true);
  return is_own.argsort(/*stable=*/true, 0, /*descending=*/true).narrow(0, 0, capacity);
}

void make_up_indices(const Call& call, Unknowns& unknowns, const std::string& location) {
  const at::Tensor& input = call.tensors()[0];
  if (!input.defined() || !input.is_floating_point() || input.numel() == 0) return;
  const int64_t dim = c10::maybe_wrap_dim(integer_argument(call, "dim").value_or(-1), input.dim());
  const int64_t choices = input.dim() ? input.size(dim) : 1;
  const bool chooses = std::ranges::count(kChoosers, std::string_view(call.op().name)) > 0;
  const bool caps = chooses && dim == 0 && same(input.sizes(), {t_routing.tokens, t_routing.experts});
  const bool routes = caps || (chooses && choices <= kMostExperts);
  for (size_t i = 0; i < call.operands().size(); ++i) {
    const Operand& operand = call.operands()[i];
    const at::Tensor& out = call.tensors()[i];
    if (!is_index_output(call, operand) || !is_small({operand.span, operand.access, &out}, 0)) continue;
    unknowns.realize(operand.span);
    const bool keeps_dim = out.dim() == input.dim();
    if (caps && keeps_dim) {
      out.copy_(tokens_within_capacity(out.size(0)));
    } else {
      out.copy_(spread_positions(out.sizes(), choices, keeps_dim ? std::optional(dim) : std::nullopt));
    }
    unknowns.set(operand.span, {routes ? Doubt::kAssumed : Doubt::kUnknown});
    if (routes) note_guess("routing was taken as balanced", location);
    if (routes && dim == 1 && input.dim() == 2 && keeps_dim) t_routing = {input.size(0), choices, out.size(1)};
  }
}

// What a fill leaves in every element of a floating-point tensor.
std::optional<double> constant_written(const Call& call, const at::Tensor& out) {
  if (!out.is_floating_point() || !out.is_non_overlapping_and_dense()) return std::nullopt;
  const std::string_view name = call.op().name;
  if (name == "aclnnInplaceZero") return 0;
  if (name == "aclnnInplaceOne") return 1;
  if (name != "aclnnInplaceFillScalar" || call.arguments()[1].scalar.isComplex()) return std::nullopt;
  return call.arguments()[1].scalar.toDouble();
}

// See Note [Maps of routing]. Such work takes one pass over its tensors, or sorts them.
bool may_make_a_map(const Call& call, const Work::Touches& touches) {
  const auto writes_integers = [](const Touch& touch) {
    return touch.view && writes(touch.access) && !is_float(touch);
  };
  return std::ranges::any_of(touches, writes_integers) ||
         std::ranges::count(call.arguments(), Flow::kIndex, &Argument::flow) > 0;
}

void skip(const Work::Touches& touches, const Call* call, Unknowns& unknowns) {
  const bool is_plain =
      call && !has_data_dependent_shape(*call) &&
      std::ranges::none_of(call->operands(), [&](auto& each) { return is_index_output(*call, each); });
  for (const Touch& touch : touches) {
    if (!writes(touch.access) || !touch.span.size) continue;
    StandIn stand_in{Doubt::kUnknown, is_float(touch) || !touch.view};
    // What is small and is only updated stays as it is, so that a gradient scaler's flag says that all is finite.
    if (keeps_some_values(touch) && is_small(touch, kSmallUnknownFloats)) {
      unknowns.realize(touch.span);
    } else if (const auto constant = call && touch.view ? constant_written(*call, *touch.view) : std::nullopt) {
      stand_in = {Doubt::kAssumed, true, pattern_of(*constant, touch.view->scalar_type())};
    } else if (touch.view) {
      double value = 0;
      if (is_float(touch)) {
        value = 1;
      } else if (is_plain) {
        value = result_in_miniature(*call, *touch.view, unknowns);
      }
      stand_in.pattern = pattern_of(value, touch.view->scalar_type());
    } else {
      stand_in.pattern = 0;
    }
    unknowns.set(touch.span, stand_in);
  }
}

// False if the kernel could make nothing of stand-ins, as a Cholesky factorization cannot.
bool compute(const Work::Touches& touches, Observer::Run run, Doubt doubt, Unknowns& unknowns) {
  for (const Touch& touch : touches) {
    if (keeps_some_values(touch)) unknowns.realize(touch.span);
  }
  try {
    run();
  } catch (const Error&) {
    if (doubt == Doubt::kNone) throw;
    return false;
  }
  for (const Touch& touch : touches) {
    if (!writes(touch.access)) continue;
    const Doubt own = keeps_some_values(touch) ? std::max(doubt, unknowns.at(touch.span).doubt) : doubt;
    unknowns.set(touch.span, {own, is_float(touch)});
    const bool is_real_number = touch.view && touch.view->is_floating_point() && touch.view->itemsize() > 1;
    if (doubt == Doubt::kUnknown && is_real_number) touch.view->nan_to_num_(1, 1, -1);
    if (own == Doubt::kNone && is_float(touch)) unknowns.make_spare(touch.span);
  }
  return true;
}

}  // namespace

bool may_guess(const Work& work) {
  if (work.kind() == Work::Kind::kKernel) return std::ranges::any_of(work.touches(), writes_to_the_host);
  const auto* call = work.as<Call>();
  return call && std::ranges::any_of(call->operands(), [&](const Operand& operand) {
           return operand.resizable || is_index_output(*call, operand);
         });
}

void compute_or_skip(const Work& work, Observer::Run run, Unknowns& unknowns, const std::string& location) {
  const Work::Touches touches = work.touches();
  const Blindness blindness = declared_blindness(work);
  if (touches.empty() && !blindness.loads && !ascendc::is_kernel(work)) return run();
  const PlainAten plain;
  const auto* call = work.as<Call>();
  Doubt doubt = blindness.loads ? unknowns.anywhere() : Doubt::kNone;
  for (const Touch& touch : touches) {
    if (touch.view && !is_float(touch)) unknowns.keep(touch.span);
    if (reads(touch.access)) doubt = std::max(doubt, unknowns.at(touch.span).doubt);
  }
  const size_t most_floats = doubt == Doubt::kUnknown ? kSmallUnknownFloats : kSmallFloats;
  const bool decides_shape = call && has_data_dependent_shape(*call);
  const bool is_for_a_map = call && doubt == Doubt::kAssumed && may_make_a_map(*call, touches);
  const auto is_cheap = [&](const Touch& touch) {
    if (call && !touch.view) return true;  // its workspace, whose size says nothing of the arithmetic
    return is_for_a_map ? is_small(touch, kSmallIntegers, kLargestMap) : is_small(touch, most_floats);
  };
  const bool runs = decides_shape ? can_tell_shape(*call, unknowns) : std::ranges::all_of(touches, is_cheap);
  // On stand-ins, an Ascend C kernel may crash or never end.
  const bool is_safe = call ? !call->may_block() : !ascendc::is_kernel(work);
  const bool has_run = runs && is_safe && compute(touches, run, doubt, unknowns);
  if (!has_run) skip(touches, call, unknowns);
  if (!has_run || doubt == Doubt::kUnknown) {
    if (blindness.stores || (!has_run && is_given_addresses(work, unknowns))) unknowns.doubt_everything();
    if (std::ranges::any_of(touches, writes_to_the_host))
      note_guess("a kernel's unknown results went straight to the host's memory", location);
  }
  if (decides_shape && !has_run) note_guess("a shape that depends on unknown data took its largest size", location);
  if (call && !decides_shape && (doubt == Doubt::kUnknown || !has_run) && may_guess(work))
    make_up_indices(*call, unknowns, location);
}

}  // namespace npusim::dry
