#include "sim/aclnn/results.h"

namespace npusim {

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
  if (fit == Fit::kExact) {
    TORCH_CHECK(same(out.sizes(), sizes), "it has shape ", out.sizes(), ", but the result has shape ",
                c10::IntArrayRef(sizes));
  } else {
    TORCH_CHECK(out.is_contiguous() && out.numel() >= c10::multiply_integers(sizes), "it has shape ", out.sizes(),
                ", but the result has shape up to ", c10::IntArrayRef(sizes), ", and needs contiguous memory");
  }
  TORCH_CHECK(dtypes & bit(out.scalar_type()), "the result can't be cast to the desired output type, ",
              dtype_name(out.scalar_type()));
}

}  // namespace npusim
