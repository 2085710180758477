#pragma once

#include "sim/ops/kernel.h"

namespace npusim {

// x * sigmoid(1.702 x)
at::Tensor fast_gelu(In x);

}  // namespace npusim
