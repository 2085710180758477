// The dtypes that a card's operators refuse.
#pragma once

#include "sim/aclnn/call.h"

namespace npusim {

void check_dtypes(const Call& call);

}  // namespace npusim
