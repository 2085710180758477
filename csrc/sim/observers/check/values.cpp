// An operator uses all that it reads and writes all of its outputs, unless its description gives an argument a Flow.
//
// Note [Kernels run on shadows]
// To learn where an operator moves unwritten elements, its own kernel is run on stand-ins that hold 1 for each of them
// and 0 for the others, with the real indices and masks.
//
// Note [An operator may ignore part of an input]
// A trace reads only the diagonal, and a triangular solve one triangle. So before a report, the kernel is tried with
// several values in the unwritten elements. If its results are the same each time, it does not use them.
//
// Note [Capturing in pieces]
// A program that captures a model as several graphs runs the operators between them eagerly, on outputs that no replay
// has written yet, and discards the results. So for eager work, what a graph will write counts as written.
#include "sim/observers/check/values.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>

#include "sim/aclnn/call.h"
#include "sim/aclnn/plain_aten.h"
#include "sim/hccl/communicator.h"
#include "sim/observers/check/notes.h"
#include "sim/runtime/copy.h"
#include "sim/runtime/device.h"

namespace npusim::check {
namespace {

void report_uninitialized(const Operation& user, const std::string& what) {
  report_bug({.kind = "uninitialized",
              .summary = "an operator uses values that nothing has written",
              .details = {c10::str(what, " of ", user.describe())},
              .fix = user.place.is_rehearsal
                         ? "none is needed. PyTorch runs this on placeholders, and drops the results."
                         : "write every element of what torch.empty() gives before it is used, or use torch.zeros().",
              .place = user.place,
              .subject = user.subject,
              .severity = user.place.is_rehearsal ? Severity::kWarning : Severity::kError});
}

void note_writes(const Work::Touches& touches, const Operation& operation) {
  for (const Touch& touch : touches) {
    Shadow* shadow = shadow_of(touch.span);
    if (shadow && writes(touch.access)) shadow->mark_written(Region(touch), operation);
  }
}

// If the call goes on, its results count as written, so that one bug makes one finding.
void report(const Call& call, size_t i, const Operation& operation) {
  const at::Tensor& tensor = call.tensors()[i];
  report_uninitialized(operation, c10::str("argument ", call.operands()[i].argument + 1, " (",
                                           dtype_name(tensor.scalar_type()), " ", tensor.sizes(), ")"));
  note_writes(call.touches(), operation);
}

void count_captured_as_written(const Work::Touches& touches) {
  for (const Touch& touch : touches) {
    Shadow* shadow = shadow_of(touch.span);
    if (shadow && reads(touch.access)) shadow->count_captured_as_written(Region(touch));
  }
}

bool is_moved(const Argument& argument) {
  return argument.flow == Flow::kCopied || argument.flow == Flow::kGathered || argument.flow == Flow::kScattered;
}

// The outputs, when each tensor that moves is replaced by `stand_in(i)` and each number that moves by `number`.
std::vector<at::Tensor> run_on_shadows(const Call& call, c10::function_ref<at::Tensor(size_t)> stand_in, int number) {
  std::vector<at::Tensor> tensors = call.tensors().vec();
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Operand& operand = call.operands()[i];
    const Argument& argument = call.arguments()[operand.argument];
    const bool is_placeholder = argument.kind == Argument::Kind::kTensors && tensors[i].defined() &&
                                !operand.span.size && tensors[i].dtype() == call.tensors()[0].dtype();
    if (operand.access == Access::kWrite || is_placeholder) {
      tensors[i] = at::zeros(tensors[i].sizes(), at::kFloat);
    } else if (is_moved(argument)) {
      tensors[i] = stand_in(i).to(at::kFloat).contiguous();
    }
  }
  Call twin = call.with_tensors(std::move(tensors));
  for (size_t i = 0; i < call.arguments().size(); ++i) {
    if (is_moved(call.arguments()[i])) twin.set_scalar(i, number);
  }
  twin.run_kernel();
  return twin.tensors().vec();
}

at::Tensor unwritten_in(const Call& call, size_t i) {
  const Span& span = call.operands()[i].span;
  const at::Tensor& view = call.tensors()[i];
  return span.size ? shadow_of(span)->unwritten_elements(span, view) : at::zeros(view.sizes(), at::kByte);
}

// The elements of output `out` in which a scatter combines the old value with a new one.
at::Tensor accumulated(const Call& call, size_t out) {
  const auto starting_at = [&](int old) {
    const auto stand_in = [&](size_t i) { return at::full(call.tensors()[i].sizes(), i == 0 ? old : 2, at::kFloat); };
    return run_on_shadows(call, stand_in, 2)[out];
  };
  const at::Tensor low = starting_at(1), high = starting_at(3);
  return (low.ne(1) | high.ne(3)) & low.ne(high);
}

void move_unwritten(const Call& call, size_t culprit, const Operation& operation) {
  const PlainAten plain;
  const Flow flow = call.arguments()[call.operands()[culprit].argument].flow;
  const auto results = run_on_shadows(call, [&](size_t i) { return unwritten_in(call, i); }, 0);
  for (size_t i = 0; i < results.size(); ++i) {
    const Operand& operand = call.operands()[i];
    if (!operand.span.size || !writes(operand.access)) continue;
    const at::Tensor unwritten = results[i].ne(0);
    const bool is_clean = !unwritten.any().item<bool>();
    if (flow == Flow::kGathered && !is_clean) return report(call, culprit, operation);
    if (flow == Flow::kScattered &&
        (accumulated(call, i) & (unwritten | unwritten_in(call, 0).ne(0))).any().item<bool>()) {
      return report(call, culprit, operation);
    }
    Shadow& shadow = *shadow_of(operand.span);
    if (is_clean) {
      shadow.mark_written({operand.span, call.tensors()[i]}, operation);
    } else {
      shadow.set_unwritten_elements(operand.span, call.tensors()[i], unwritten, operation);
    }
  }
}

// The computed outputs' bytes, with `value` in each unwritten element that is not an integer.
std::vector<at::Tensor> results_with(const Call& call, double value) {
  std::vector<at::Tensor> tensors = call.tensors().vec(), results;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Operand& operand = call.operands()[i];
    if (!operand.span.size || operand.access == Access::kNone) continue;
    const at::Tensor real = std::exchange(tensors[i], at::zeros(tensors[i].sizes(), tensors[i].scalar_type()));
    if (!reads(operand.access)) continue;
    tensors[i].copy_(real);
    if (!at::isIntegralType(real.scalar_type(), true)) tensors[i].masked_fill_(unwritten_in(call, i).ne(0), value);
  }
  Call twin = call.with_tensors(std::move(tensors));
  twin.run_kernel();
  for (size_t i = 0; i < twin.tensors().size(); ++i) {
    const Operand& operand = call.operands()[i];
    const bool is_copy = operand.access == Access::kWrite && is_moved(call.arguments()[operand.argument]);
    if (operand.span.size && writes(operand.access) && !is_copy)
      results.push_back(twin.tensors()[i].reshape(-1).view(at::kByte));
  }
  return results;
}

bool ignores_unwritten(const Call& call) try {
  // A package's reference kernel says nothing of what its device kernel reads.
  if (call.op().index < 0 || call.may_block() || config().modes.dry) return false;
  const PlainAten plain;
  const std::vector<at::Tensor> with_zeros = results_with(call, 0);
  return std::ranges::all_of(std::array{NAN, INFINITY, -INFINITY, 1.0f}, [&](double value) {
    return std::ranges::equal(results_with(call, value), with_zeros, &at::Tensor::equal);
  });
} catch (const std::exception&) {
  return false;
}

void follow_operator(const Call& call, const Operation& operation) {
  std::optional<size_t> culprit;
  for (size_t i = call.operands().size(); i-- > 0;) {
    const Operand& operand = call.operands()[i];
    if (!operand.span.size || !reads(operand.access)) continue;
    if (shadow_of(operand.span)->is_written({operand.span, call.tensors()[i]})) continue;
    if (const Argument& argument = call.arguments()[operand.argument]; !is_moved(argument)) {
      // An integer may be a size or a position, with which a kernel is not to be tried.
      if (at::isIntegralType(call.tensors()[i].scalar_type(), true) || !ignores_unwritten(call))
        return report(call, i, operation);
      continue;
    }
    culprit = i;
  }
  if (culprit) return move_unwritten(call, *culprit, operation);
  note_writes(call.touches(), operation);
}

void follow_copy(const Copy& copy, const Operation& operation) {
  Shadow *to = shadow_of(copy.dst), *from = shadow_of(copy.src);
  if (!to || !from || from->is_written(Region(copy.src))) return note_writes(copy.touches(), operation);
  const PlainAten plain;
  const at::Tensor bytes = at::from_blob(copy.dst.bytes, {static_cast<int64_t>(copy.dst.size)}, at::kByte);
  to->set_unwritten_elements(copy.dst, bytes, from->unwritten_elements(copy.src, bytes), operation);
}

void expect_written_inputs(const Work::Touches& touches, const Operation& operation) {
  for (const Touch& touch : touches) {
    Shadow* shadow = shadow_of(touch.span);
    if (shadow && reads(touch.access) && !shadow->is_written(Region(touch)))
      return report_uninitialized(operation, "the input");
  }
}

}  // namespace

void note_captured_writes(const Work& work) {
  for (const Touch& touch : work.touches()) {
    Shadow* shadow = shadow_of(touch.span);
    if (shadow && touch.access == Access::kWrite) shadow->mark_captured(Region(touch));
  }
}

void follow_values(const Work& work, const Operation& operation) {
  const Work::Touches touches = work.touches();
  if (!work.recording()) count_captured_as_written(touches);
  if (const auto* call = work.as<Call>()) return follow_operator(*call, operation);
  if (const auto* copy = work.as<Copy>()) return follow_copy(*copy, operation);
  // Whether bytes are written does not travel between ranks: all that arrives counts as written.
  const auto* exchange = work.as<hccl::Exchange>();
  if (exchange && exchange->reduces) expect_written_inputs(touches, operation);
  note_writes(touches, operation);
}

void follow_kernel(const Work& work, const Work::Touches* used, const Operation& operation) {
  if (!used) return note_writes(work.touches(), operation);
  if (!work.recording()) count_captured_as_written(*used);
  expect_written_inputs(*used, operation);
  note_writes(*used, operation);
}

}  // namespace npusim::check
