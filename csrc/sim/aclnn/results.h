// What an operator's shape function says of its outputs.
#pragma once

#include <ATen/core/Tensor.h>

#include "sim/base/dtypes.h"

namespace npusim {

// Shapes are short, and ArrayRef's own comparison calls memcmp.
inline bool same(c10::IntArrayRef a, c10::IntArrayRef b) {
  if (a.size() != b.size()) return false;
  for (size_t d = 0; d < a.size(); ++d) {
    if (a[d] != b[d]) return false;
  }
  return true;
}

// The dtypes that a value may be written to, by the rule of ATen's out= arguments.
extern const std::array<DtypeSet, c10::NumScalarTypes> kHolders;

inline DtypeSet holders_of(c10::ScalarType type) {
  return kHolders[static_cast<size_t>(type)];
}

struct Result {
  enum class Fit : uint8_t {
    kExact,
    kAtLeast,    // a contiguous buffer with room for that many elements
    kUnwritten,  // this call leaves it untouched, so any tensor will do
  };

  Result(c10::IntArrayRef sizes, DtypeSet dtypes, Fit fit = Fit::kExact);
  Result(const at::Tensor& like) : Result(like.sizes(), holders_of(like.scalar_type())) {}

  // Throws unless the output can take this result.
  void check(const at::Tensor& out) const;

  c10::DimVector sizes;
  DtypeSet dtypes;
  Fit fit;
};

// One for each tensor that the operator writes, in the order of the arguments.
struct Results : c10::SmallVector<Result, 3> {
  Results() = default;
  Results(const Result& only);
  Results(const at::Tensor& like) { emplace_back(like); }

  // From one of ATen's meta functions.
  template <class... Tensors>
  Results(const std::tuple<Tensors...>& likes) {
    std::apply([&](const auto&... like) { (emplace_back(like), ...); }, likes);
  }
};

}  // namespace npusim
