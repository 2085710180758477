#include "sim/aclnn/results.h"

namespace npusim {
namespace {

// See Note [Failures are out of line].
[[noreturn]] C10_NOINLINE void throw_other_shape(const at::Tensor& out, c10::IntArrayRef sizes) {
  TORCH_CHECK(false, "it has shape ", out.sizes(), ", but the result has shape ", sizes);
}

[[noreturn]] C10_NOINLINE void throw_other_dtype(const at::Tensor& out) {
  TORCH_CHECK(false, "the result can't be cast to the desired output type, ", dtype_name(out.scalar_type()));
}

C10_NOINLINE void expect_room(const at::Tensor& out, c10::IntArrayRef sizes) {
  TORCH_CHECK(out.is_contiguous() && out.numel() >= c10::multiply_integers(sizes), "it has shape ", out.sizes(),
              ", but the result has shape up to ", sizes, ", and needs contiguous memory");
}

}  // namespace

const std::array<DtypeSet, c10::NumScalarTypes> kHolders = [] {
  std::array<DtypeSet, c10::NumScalarTypes> holders{};
  for (int from = 0; from < c10::NumScalarTypes; ++from) {
    for (int to = 0; to < c10::NumScalarTypes; ++to) {
      const auto holder = static_cast<c10::ScalarType>(to);
      if (c10::canCast(static_cast<c10::ScalarType>(from), holder)) holders[from] |= bit(holder);
    }
  }
  return holders;
}();

// Shapes are short, and SmallVector's own copy calls memcpy.
Result::Result(c10::IntArrayRef shape, DtypeSet dtypes, Fit fit) : dtypes(dtypes), fit(fit) {
  for (const int64_t size : shape) sizes.push_back(size);
}

Results::Results(const Result& only) {
  emplace_back(only.sizes, only.dtypes, only.fit);
}

void Result::check(const at::Tensor& out) const {
  if (fit == Fit::kUnwritten) return;
  if (fit == Fit::kAtLeast) {
    expect_room(out, sizes);
  } else if (!same(out.sizes(), sizes)) {
    throw_other_shape(out, sizes);
  }
  if (!(dtypes & bit(out.scalar_type()))) throw_other_dtype(out);
}

}  // namespace npusim
