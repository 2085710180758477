// Rules that many operators share. A rule runs in phase one, sees shapes and dtypes but no data, and throws to refuse.
#pragma once

#include "sim/aclnn/define.h"

namespace npusim {

// The inputs broadcast to the shape of the output.
void broadcasts(Call& call);

// The same, and the output's dtype is of the inputs' kind or a wider one.
void pointwise(Call& call);

// Only what every operator gets: live handles, views inside their storage, accepted dtypes.
inline void any_shape() {}

void expect_shape(const at::Tensor& tensor, c10::IntArrayRef sizes);

}  // namespace npusim
