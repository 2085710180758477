// Rules that many operators share. A rule runs in phase one, sees shapes and dtypes but no data, and throws to refuse.
#pragma once

#include "sim/aclnn/define.h"

namespace npusim {

// The inputs broadcast to the shape of the output.
void broadcasts(Call& call);

// The same, and the output's dtype is of the inputs' kind or a wider one.
void pointwise(Call& call);

// The outputs have the shape that reducing the first argument gives. `reduces` takes the dimensions from the list
// among the arguments, or else from the second.
void reduces(Call& call);
void reduces_all(Call& call);

// Every tensor has the first one's shape.
void same_shape(Call& call);

// The same, and the second argument is one of its dimensions.
void along_dim(Call& call, In self, int64_t dim);

// Tensor lists have one length, and their members at one position have one shape.
void same_lists(Call& call);

// Runs the kernel itself with SIM_ATEN calling only ATen's meta function, which checks all that descriptors show.
void dry_run(Call& call);
bool is_dry_run();

// Only what every operator gets: live handles, views inside their storage, accepted dtypes.
inline void any_shape() {}

void expect_shape(const at::Tensor& tensor, c10::IntArrayRef sizes);

}  // namespace npusim

#define SIM_ATEN(function, ...) \
  (::npusim::is_dry_run() ? void(at::meta::function(__VA_ARGS__)) : void(at::cpu::function(__VA_ARGS__)))
