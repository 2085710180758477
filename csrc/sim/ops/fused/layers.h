#pragma once

#include "sim/ops/fused/define.h"

namespace npusim {

// x * sigmoid(1.702 x)
at::Tensor fast_gelu(In x);

// A rotary embedding that pairs neighbours. The result has the pairs' first members, and then their second.
at::Tensor interleaved_rotation(In x, In cos, In sin);

}  // namespace npusim
