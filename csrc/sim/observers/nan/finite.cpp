#include "sim/observers/nan/finite.h"

#include <ATen/Parallel.h>
#include <ATen/ops/view_as_real.h>

namespace npusim::nans {
namespace {

constexpr int64_t kGrain = 1 << 16;

// The loop is of signed integers so that it becomes vector code on any processor.
template <class Bits>
[[gnu::optimize("O3")]] Worst worst_of_bits(const Bits* bits, int64_t count, Bits infinity) {
  Bits is_infinite = 0, is_nan = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Bits magnitude = bits[i] & std::numeric_limits<Bits>::max();
    is_infinite |= -static_cast<Bits>(magnitude == infinity);
    is_nan |= -static_cast<Bits>(magnitude > infinity);
  }
  if (is_nan) return Worst::kNan;
  return is_infinite ? Worst::kInfinity : Worst::kFinite;
}

template <class Real, class Bits>
Worst worst_of(const at::Tensor& dense) {
  const auto* bits = static_cast<const Bits*>(dense.const_data_ptr());
  const auto infinity = std::bit_cast<Bits>(std::numeric_limits<Real>::infinity());
  return at::parallel_reduce(
      0, dense.numel(), kGrain, Worst::kFinite,
      [&](int64_t begin, int64_t end, Worst) { return worst_of_bits(bits + begin, end - begin, infinity); },
      [](Worst a, Worst b) { return std::max(a, b); });
}

}  // namespace

Worst worst_in(const at::Tensor& tensor) {
  if (tensor.is_complex()) return worst_in(at::view_as_real(tensor));
  if (!tensor.is_floating_point()) return Worst::kFinite;
  const at::Tensor dense = tensor.is_non_overlapping_and_dense() ? tensor : tensor.contiguous();
  switch (tensor.scalar_type()) {
    case at::kFloat:
      return worst_of<float, int32_t>(dense);
    case at::kDouble:
      return worst_of<double, int64_t>(dense);
    case at::kHalf:
      return worst_of<at::Half, int16_t>(dense);
    case at::kBFloat16:
      return worst_of<at::BFloat16, int16_t>(dense);
    default:
      return worst_in(dense.to(at::kFloat));
  }
}

}  // namespace npusim::nans
