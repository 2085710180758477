// Note [Outputs that overlap inputs]
// A client may give an operator an output that shares memory with an input. The result is then what it would be if the
// input had been read first: the kernel gets a copy of that input, in the host's memory. So a kernel may write an
// output before it has read all its inputs.
//
// Two kinds of kernel are safe when an input is the very view that is written, and are spared the copy: those that work
// element by element, and scatters, whose output starts as their first input. An operator on lists works through them
// in order, as ATen does, so only the members at one position are kept apart.
#include "sim/aclnn/call.h"

namespace npusim {
namespace {

bool spans_meet(const Span& a, const Span& b) {
  return a.bytes < b.bytes + b.size && b.bytes < a.bytes + a.size;
}

bool may_be_in_place(const Call& call, size_t input, size_t output) {
  const bool is_start = input == 0 && call.arguments()[0].flow == Flow::kScattered;
  const at::Tensor &a = call.tensors()[input], &b = call.tensors()[output];
  return (call.is_elementwise() || is_start) &&
         call.operands()[input].span.bytes == call.operands()[output].span.bytes && a.dtype() == b.dtype() &&
         same(a.sizes(), b.sizes()) && same(a.strides(), b.strides());
}

[[gnu::noinline]] void separate(const Call& call, size_t input, size_t output, std::vector<at::Tensor>& tensors) {
  if (may_be_in_place(call, input, output)) return;
  if (tensors.empty()) tensors = call.tensors().vec();
  if (tensors[input].is_same(call.tensors()[input])) tensors[input] = tensors[input].clone();
}

}  // namespace

void Call::run_kernel_on_separate_inputs() {
  std::vector<at::Tensor> tensors;  // with a copy for each input that needs one, or empty if none does
  const auto operands = this->operands();
  for (size_t output = 0; output < operands.size(); ++output) {
    if (!writes(operands[output].access)) continue;
    const auto keep_apart = [&](size_t input) {
      if (spans_meet(operands[input].span, operands[output].span) && operands[input].access == Access::kRead)
        separate(*this, input, output, tensors);
    };
    const Argument& written = arguments()[operands[output].argument];
    if (written.kind != Argument::Kind::kTensors) {
      for (size_t input = 0; input < operands.size(); ++input) keep_apart(input);
      continue;
    }
    for (const Argument& argument : arguments()) {
      const size_t position = argument.kind == Argument::Kind::kTensors ? output - written.first : 0;
      if (position < argument.count) keep_apart(argument.first + position);
    }
  }
  if (tensors.empty()) [[likely]] {
    run_kernel();
  } else {
    with_tensors(std::move(tensors)).run_kernel();
  }
}

}  // namespace npusim
