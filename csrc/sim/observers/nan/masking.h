// The composite ops of ATen's that make a NaN on their way and leave none in their result, as isclose() does of inf -
// inf.
#pragma once

namespace npusim::nans {

// Each call of the first needs one of the second to undo it.
void watch_masking_ops();
void unwatch_masking_ops();

bool is_in_masking_op();

}  // namespace npusim::nans
