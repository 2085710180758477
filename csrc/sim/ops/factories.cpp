// Sequences.
#include <ATen/native/RangeUtils.h>

#include "sim/ops/kernel.h"

namespace npusim {
namespace {

// A client that rounds the length down where ATen rounds it up gets the start of the sequence.
void arange(Value start, Value end, Value step, Out y) {
  if (y.numel() == 0) return;
  const int64_t length = y.dtype() == at::kLong ? at::native::compute_arange_size<int64_t>(start, end, step)
                                                : at::native::compute_arange_size<double>(start, end, step);
  if (length == y.numel()) return void(at::cpu::arange_out(y, start, end, step));
  store(y, at::arange(start, end, step, y.options()).slice(0, 0, y.numel()));
}

}  // namespace

// clang-format off
SIM_OP(aclnnArange, any_shape, arange);
SIM_OP(aclnnRange, any_shape, [](Value start, Value end, Value step, Out y) {
  store(y, at::range(start, end, step, y.options()));
});
SIM_OP(aclnnLinspace, any_shape, [](Value start, Value end, int64_t steps, Out y) {
  store(y, at::linspace(start, end, steps, y.options()));
});
SIM_OP(aclnnLogSpace, any_shape, [](Value start, Value end, int64_t steps, double base, Out y) {
  store(y, at::logspace(start, end, steps, base, y.options()));
});
SIM_OP(aclnnEye, any_shape, [](int64_t rows, int64_t columns, Out y) { at::eye_out(y, rows, columns); });
// clang-format on

}  // namespace npusim
