#include "sim/aclnn/limits.h"

#include <atomic>

#include "sim/aclnn/call.h"
#include "sim/base/error.h"
#include "sim/base/global.h"
#include "sim/chips/limit.h"
#include "sim/chips/refusals.h"

namespace npusim::chips {
namespace {

// A limit on one operator, with the positions of the arguments that it names.
struct Bound {
  const Limit* limit;
  std::vector<size_t> positions;
};

// The limits on one operator under the selected chip. Most calls are cleared by the summary alone: a limit can be
// broken only by a call that has one of `dtypes` or exceeds `rank`, unless `sees_every_call`.
struct Plan {
  journal::Counter calls;
  DtypeSet dtypes = 0;
  int64_t rank = Limit::kAny;
  bool sees_every_call = false;
  std::vector<Bound> limits = {};
};

size_t position_of(const Operator& op, std::string_view argument) {
  for (size_t i = 0; !op.parameter(i).empty(); ++i) {
    if (op.parameter(i) == argument) return i;
  }
  throw Error(ACL_ERROR_INTERNAL_ERROR, c10::str("a limit names ", argument, ", which is no argument of ", op.name));
}

Plan make_plan(const Operator& op) {
  Plan plan{.calls = counter_of_calls(op.name)};
  for (const std::span<const int> indices : {find_entry(op.name).limits, kEverywhere}) {
    for (const int index : indices) {
      const Limit& limit = kLimits[index];
      if (!applies(limit) || std::ranges::count(limit.spared, std::string_view(op.name))) continue;
      Bound& bound = plan.limits.emplace_back(Bound{&limit, {}});
      for (const std::string_view name : limit.arguments) bound.positions.push_back(position_of(op, name));
      if (limit.only_with) {
        plan.dtypes |= limit.only_with;
      } else {
        plan.dtypes |= limit.refused;
        plan.rank = std::min(plan.rank, limit.rank);
        plan.sees_every_call |= limit.holds || limit.is_lacking || limit.length != Limit::kAny;
      }
    }
  }
  return plan;
}

struct Plans {
  std::vector<std::atomic<const Plan*>> by_index = std::vector<std::atomic<const Plan*>>(built_in_operators().size());
};

// A plan is made at its operator's first call. If two threads race to make it, one copy is dropped.
const Plan& plan_of(const Operator& op) {
  std::atomic<const Plan*>& slot = global<Plans>().by_index[op.index];
  const Plan* plan = slot.load(std::memory_order_acquire);
  if (plan) [[likely]] {
    return *plan;
  }
  auto made = std::make_unique<const Plan>(make_plan(op));
  return slot.compare_exchange_strong(plan, made.get()) ? *made.release() : *plan;
}

Value value_of(const Call& call, size_t position) {
  // The output of an in-place operator is not an argument.
  if (position >= call.arguments().size()) return {};
  const Argument& argument = call.arguments()[position];
  switch (argument.kind) {
    case Argument::Kind::kTensor:
    case Argument::Kind::kTensors: {
      if (argument.count == 0 || !call.tensors()[argument.first].defined()) return {};
      const at::Tensor& tensor = call.tensors()[argument.first];
      return {.kind = Value::Kind::kTensor,
              .tensor = &tensor,
              .tensor_format = call.operands()[argument.first].format,
              .ints = tensor.sizes()};
    }
    case Argument::Kind::kScalar:
      return argument.scalar.isComplex() ? Value() : number(argument.scalar.toDouble());
    case Argument::Kind::kInts:
      return {.kind = Value::Kind::kInts, .ints = argument.ints};
    case Argument::Kind::kText:
      return text(argument.text);
    default:
      return {};
  }
}

// The first tensor that is used in this way, or else the very first, which is what an in-place operator writes.
size_t first_operand(const Call& call, bool (*is_used)(Access)) {
  const auto operands = call.operands();
  const auto found = std::ranges::find_if(operands, is_used, &Operand::access);
  return found == operands.end() ? 0 : found - operands.begin();
}

bool has_dtype(const Call& call, size_t operand, DtypeSet dtypes) {
  const auto tensors = call.tensors();
  return operand < tensors.size() && tensors[operand].defined() && (dtypes & bit(tensors[operand].scalar_type()));
}

bool is_judged(const Call& call, size_t operand, const Bound& bound) {
  switch (bound.limit->of) {
    case Limit::Of::kInput:
      return operand == first_operand(call, reads);
    case Limit::Of::kResult:
      return operand == first_operand(call, writes);
    case Limit::Of::kEvery:
      // Clients pass a Python number as a float64 tensor with no dimensions.
      return call.tensors()[operand].dim() > 0 || call.tensors()[operand].scalar_type() != at::kDouble;
    default:
      return static_cast<size_t>(call.operands()[operand].argument) == bound.positions[0];
  }
}

C10_NOINLINE void check_limit(const Call& call, const Bound& bound, Breaches& breaches) {
  const Limit& limit = *bound.limit;
  const Operator& op = call.op();
  if (limit.only_with && !has_dtype(call, first_operand(call, reads), limit.only_with)) return;
  if (limit.is_lacking) return breaches.refuse(op.name, limit, [&] { return std::string(limit.accepts); });
  if (limit.holds) {
    c10::SmallVector<Value, 4> values;
    for (const size_t position : bound.positions) values.push_back(value_of(call, position));
    return breaches.check_condition(op.name, limit, values);
  }
  for (size_t i = 0; i < call.tensors().size(); ++i) {
    const at::Tensor& tensor = call.tensors()[i];
    const int position = call.operands()[i].argument;
    const auto broken = [&](const auto&... how) {
      breaches.refuse(op.name, limit, [&] { return c10::str(op.parameter(position), how...); });
    };
    if (const int64_t length = call.arguments()[position].count; length > limit.length) {
      return broken(" has ", length, " tensors");
    }
    if (tensor.defined() && tensor.dim() > limit.rank) return broken(" has ", tensor.dim(), " dimensions");
    if (has_dtype(call, i, limit.refused) && is_judged(call, i, bound)) {
      return broken(" is ", dtype_name(tensor.scalar_type()));
    }
  }
}

void check_operator(const Call& call) {
  // An operator from a package has no profile, whatever its name.
  if (call.op().index < 0) return counter_of_calls(call.op().name).add_one();
  const Plan& plan = plan_of(call.op());
  plan.calls.add_one();
  if (!plan.sees_every_call && !(plan.dtypes & call.dtypes()) && call.highest_rank() <= plan.rank) return;
  Breaches breaches;
  for (const Bound& bound : plan.limits) check_limit(call, bound, breaches);
}

}  // namespace
}  // namespace npusim::chips

void npusim::check_limits(const Call& call) {
  chips::check_operator(call);
}
