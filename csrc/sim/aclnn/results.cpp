#include "sim/aclnn/results.h"

namespace npusim {

DtypeSet holders_of(c10::ScalarType type) {
  static const auto table = [] {
    std::array<DtypeSet, c10::NumScalarTypes> holders{};
    for (int from = 0; from < c10::NumScalarTypes; ++from) {
      for (int to = 0; to < c10::NumScalarTypes; ++to) {
        const auto holder = static_cast<c10::ScalarType>(to);
        if (c10::canCast(static_cast<c10::ScalarType>(from), holder)) holders[from] |= bit(holder);
      }
    }
    return holders;
  }();
  return table[static_cast<int>(type)];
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
