// An operator uses all of its inputs and writes all of its outputs, except for those that are listed here.
//
// Note [Kernels run on shadows]
// To learn where an operator moves unwritten elements, its own kernel is run on stand-ins that hold 1 for each of them
// and 0 for the others, with the real indices and masks.
#include "sim/check/operators.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>

#include "sim/aclnn/dtypes.h"
#include "sim/aclnn/plain_aten.h"
#include "sim/check/order.h"
#include "sim/check/shadow.h"

namespace npusim::check {
namespace {

enum class Flow {
  kCopies,    // never reports
  kGathers,   // reports what it picks
  kScatters,  // into its first argument; reports what it accumulates
};

struct Mover {
  Flow flow;
  std::vector<int> data;       // the arguments whose elements move
  std::string_view operators;  // as lists_operator() takes them
};

const Mover* find_mover(std::string_view op) {
  static const auto& movers = *new std::vector<Mover>{
      {Flow::kCopies, {1}, "Copy"},
      {Flow::kCopies, {0}, "Cast Cat Stack SplitWithSize ChunkCat ForeachCopy Flip Roll Repeat Tril Triu"},
      {Flow::kCopies, {0, 1}, "FillDiagonal"},
      {Flow::kCopies, {0, 2}, "ConstantPadNd MaskedFill* MaskedScatter"},
      {Flow::kCopies, {1, 2}, "SWhere"},
      {Flow::kGathers, {0}, "Gather IndexSelect Take Index Embedding MaskedSelect"},
      {Flow::kScatters, {0, 2}, "IndexPutImpl Put"},
      {Flow::kScatters, {0, 3}, "IndexAdd IndexCopy IndexFill* Scatter ScatterValue ScatterAdd ScatterReduce"},
  };
  const auto found = std::ranges::find_if(movers, [&](const Mover& m) { return lists_operator(m.operators, op); });
  return found == movers.end() ? nullptr : &*found;
}

// The inputs whose values this call does not depend on, as a bit for each argument.
uint32_t unused_arguments(const Call& call) {
  if (call.op().is_custom) return 0;
  const auto is = [&](std::string_view names) { return lists_operator(names, call.op().name); };
  const auto is_zero = [&](size_t i) { return call.arguments()[i].scalar.toComplexDouble() == 0.0; };
  if (is("Addmm Baddbmm Addbmm Addr")) return is_zero(3);
  if (is("Addmv")) return is_zero(4);
  if (is("RReluWithNoise")) return 1 << 1;
  if (is("FusedSgd")) return is_zero(10) ? 0 : 1 << 2;  // the momenta, on the first step
  if (is("ConvolutionBackward")) {
    const auto& wanted = call.arguments()[10].ints;
    return wanted.size() < 2 ? 0 : !wanted[1] << 1 | !wanted[0] << 2;
  }
  return 0;
}

bool reads(const Operand& operand, uint32_t unused) {
  return operand.span.size && operand.access != Access::kWrite &&
         !(operand.argument < 32 && unused >> operand.argument & 1);
}

bool writes(const Operand& operand) {
  return operand.span.size && operand.access != Access::kRead;
}

class ShadowRun {
 public:
  ShadowRun(const Call& call, const Mover& mover) : call_(call), mover_(mover) {}

  // The outputs, when each tensor that moves is replaced by `stand_in(i)` and each number that moves by `number`.
  std::vector<at::Tensor> run(c10::function_ref<at::Tensor(size_t)> stand_in, int number) const {
    std::vector<at::Tensor> tensors = call_.tensors().vec();
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Operand& operand = call_.operands()[i];
      const bool is_placeholder =
          tensors[i].defined() && !operand.span.size && tensors[i].dtype() == call_.tensors()[0].dtype();
      if (operand.access == Access::kWrite || is_placeholder) {
        tensors[i] = at::zeros(tensors[i].sizes(), at::kFloat);
      } else if (moves(operand.argument)) {
        tensors[i] = stand_in(i).to(at::kFloat).contiguous();
      }
    }
    Call twin = call_.with_tensors(std::move(tensors));
    for (const int argument : mover_.data) twin.set_scalar(argument, number);
    twin.op().kernel(twin);
    return twin.tensors().vec();
  }

  at::Tensor unwritten(size_t i) const {
    const Span& span = call_.operands()[i].span;
    const at::Tensor& view = call_.tensors()[i];
    return span.size ? span.allocation->shadow->unwritten_elements(span, view) : at::zeros(view.sizes(), at::kByte);
  }

  // The elements of output `out` in which a scatter combines the old value with a new one.
  at::Tensor accumulated(size_t out) const {
    const auto starting_at = [&](int old) {
      return run([&](size_t i) { return at::full(call_.tensors()[i].sizes(), i == 0 ? old : 2, at::kFloat); }, 2)[out];
    };
    const at::Tensor low = starting_at(1), high = starting_at(3);
    return (low.ne(1) | high.ne(3)) & low.ne(high);
  }

  bool moves(int argument) const { return std::ranges::count(mover_.data, argument); }

 private:
  const Call& call_;
  const Mover& mover_;
};

[[noreturn]] void report(const Call& call, size_t i, const Operation& operation) {
  const at::Tensor& tensor = call.tensors()[i];
  throw_uninitialized(operation, c10::str("argument ", call.operands()[i].argument + 1, " (",
                                          dtype_name(tensor.scalar_type()), " ", tensor.sizes(), ")"));
}

void move_unwritten(const Call& call, const Mover& mover, size_t culprit, const Operation& operation) {
  const PlainAten plain;
  const ShadowRun shadows(call, mover);
  const auto results = shadows.run([&](size_t i) { return shadows.unwritten(i); }, 0);
  for (size_t i = 0; i < results.size(); ++i) {
    const Operand& operand = call.operands()[i];
    if (!writes(operand)) continue;
    const at::Tensor unwritten = results[i].ne(0);
    const bool is_clean = !unwritten.any().item<bool>();
    if (mover.flow == Flow::kGathers && !is_clean) report(call, culprit, operation);
    if (mover.flow == Flow::kScatters &&
        (shadows.accumulated(i) & (unwritten | shadows.unwritten(0).ne(0))).any().item<bool>()) {
      report(call, culprit, operation);
    }
    Shadow& shadow = *operand.span.allocation->shadow;
    is_clean ? shadow.mark_written({operand.span, call.tensors()[i]}, operation)
             : shadow.set_unwritten_elements(operand.span, call.tensors()[i], unwritten, operation);
  }
}

}  // namespace

OperationPtr submit(const Call& call, Stream& stream) {
  const uint32_t unused = unused_arguments(call);
  c10::SmallVector<Touch, 8> touches;
  for (size_t i = 0; i < call.operands().size(); ++i) {
    const Operand& operand = call.operands()[i];
    if (reads(operand, unused) || writes(operand))
      touches.emplace_back(operand.span, call.tensors()[i], writes(operand));
  }
  touches.emplace_back(call.workspace(), /*writes=*/true);
  return submit(call.op().name, &stream, touches);
}

void follow_values(const Call& call, const Operation& operation) {
  const uint32_t unused = unused_arguments(call);
  const Mover* mover = nullptr;
  size_t culprit = 0;
  for (size_t i = call.operands().size(); i-- > 0;) {
    const Operand& operand = call.operands()[i];
    if (!reads(operand, unused) || operand.span.allocation->shadow->is_written({operand.span, call.tensors()[i]}))
      continue;
    mover = call.op().is_custom ? nullptr : find_mover(call.op().name);
    if (!mover || !std::ranges::count(mover->data, operand.argument)) report(call, i, operation);
    culprit = i;
  }
  if (mover) return move_unwritten(call, *mover, culprit, operation);
  for (size_t i = 0; i < call.operands().size(); ++i) {
    const Operand& operand = call.operands()[i];
    if (writes(operand)) operand.span.allocation->shadow->mark_written({operand.span, call.tensors()[i]}, operation);
  }
}

}  // namespace npusim::check
