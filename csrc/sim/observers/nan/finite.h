#pragma once

#include <ATen/core/Tensor.h>

namespace npusim::nans {

// In rising order of the bits of the absolute value.
enum class Worst : uint8_t { kFinite, kInfinity, kNan };

// Of a tensor of any dtype, in one pass over its memory.
Worst worst_in(const at::Tensor& tensor);

}  // namespace npusim::nans
