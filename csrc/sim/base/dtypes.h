// Dtypes, as sets and in messages.
#pragma once

#include <c10/core/ScalarType.h>

#include <string>

namespace npusim {

// One bit per c10::ScalarType.
using DtypeSet = uint64_t;

constexpr DtypeSet kAnyDtype = ~DtypeSet{0};

constexpr DtypeSet bit(c10::ScalarType type) {
  return DtypeSet{1} << static_cast<int>(type);
}

// As Python spells it: "float32".
inline std::string dtype_name(c10::ScalarType type) {
  return std::string(c10::getDtypeNames(type).first);
}

}  // namespace npusim
