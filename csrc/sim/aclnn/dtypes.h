// The dtypes that a card's operators refuse.
#pragma once

#include "sim/aclnn/call.h"

namespace npusim {

DtypeSet refused_dtypes(std::string_view op);

void check_dtypes(const Call& call);

// As torch spells it: "float64".
std::string dtype_name(c10::ScalarType type);

}  // namespace npusim
