#pragma once

#include <span>

#include "ascend/npusim.h"
#include "sim/base/place.h"

namespace npusim {

// What user_place() would have given where an exception was raised. host/ has it.
Place place_of(std::span<const NpusimFrame> frames);

}  // namespace npusim
