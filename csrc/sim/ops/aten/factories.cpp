// Sequences.
#include <ATen/native/RangeUtils.h>

#include "sim/ops/kernel.h"

namespace npusim {
namespace {

// For int64, torch_npu drops the fractions of the bounds before it counts, and may so ask for a shorter sequence.
Result arange_result(Value start, Value end, Value step, In out) {
  if (out.dtype() != at::kLong) return shaped({at::native::compute_arange_size<double>(start, end, step)});
  const auto length = [](Value a, Value b, Value c) { return at::native::compute_arange_size<int64_t>(a, b, c); };
  const int64_t whole = length(start, end, step), cut = length(start.toLong(), end.toLong(), step.toLong());
  return either(out, shaped({whole}), shaped({std::min(cut, whole)}));
}

Result range_result(Value start, Value end, Value step) {
  at::native::arange_check_bounds(start, end, step);
  return shaped({static_cast<int64_t>((end.toDouble() - start.toDouble()) / step.toDouble() + 1)});
}

}  // namespace

SIM_OP(aclnnArange, (Value start, Value end, Value step, Out out), arange_result(start, end, step, out),
       if (out.numel()) store(out, at::arange(start, end, step, out.options()).slice(0, 0, out.numel())));
SIM_OP(aclnnRange, (Value start, Value end, Value step, Out out), range_result(start, end, step),
       store(out, at::range(start, end, step, out.options())));
SIM_OP(aclnnLinspace, (Value start, Value end, int64_t steps, Out out), shaped({steps}),
       store(out, at::linspace(start, end, steps, out.options())));
SIM_OP(aclnnLogSpace, (Value start, Value end, int64_t steps, double base, Out out), shaped({steps}),
       store(out, at::logspace(start, end, steps, base, out.options())));
SIM_OP(aclnnEye, (int64_t rows, int64_t columns, Out out), shaped({rows, columns}), at::eye_out(out, rows, columns));

}  // namespace npusim
