// Upsampling and grid sampling. `d`, `h` and `w` are scales.
#include "sim/ops/kernel.h"

namespace npusim {

// clang-format off
SIM_OP(aclnnUpsampleNearest1d, any_shape, [](In x, Ints size, Out y) { store(y, at::upsample_nearest1d(x, size)); });
SIM_OP(aclnnUpsampleNearest1dV2, any_shape, [](In x, Ints size, float w, Out y) {
  store(y, at::upsample_nearest1d(x, size, if_positive(w)));
});
SIM_OP(aclnnUpsampleNearest1dBackward, any_shape, [](In dy, Ints size, Ints x_size, double w, Out dx) {
  store(dx, at::upsample_nearest1d_backward(wide(dy), size, x_size, if_positive(w)));
});
SIM_OP(aclnnUpsampleNearest2d, any_shape, [](In x, Ints size, Out y) { store(y, at::upsample_nearest2d(x, size)); });
SIM_OP(aclnnUpsampleNearest2dV2, any_shape, [](In x, Ints size, float h, float w, Out y) {
  store(y, at::upsample_nearest2d(x, size, if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleNearest2dBackward, any_shape, [](In dy, Ints size, Ints x_size, double h, double w, Out dx) {
  store(dx, at::upsample_nearest2d_backward(wide(dy), size, x_size, if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleNearest3d, any_shape, [](In x, Ints size, double d, double h, double w, Out y) {
  store(y, at::upsample_nearest3d(x, size, if_positive(d), if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleNearest3dBackward, any_shape,
       [](In dy, Ints size, Ints x_size, double d, double h, double w, Out dx) {
  store(dx, at::upsample_nearest3d_backward(wide(dy), size, x_size, if_positive(d), if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleNearestExact1d, any_shape, [](In x, Ints size, double w, Out y) {
  store(y, at::_upsample_nearest_exact1d(x, size, if_positive(w)));
});
SIM_OP(aclnnUpsampleNearestExact1dBackward, any_shape, [](In dy, Ints size, Ints x_size, double w, Out dx) {
  store(dx, at::_upsample_nearest_exact1d_backward(wide(dy), size, x_size, if_positive(w)));
});
SIM_OP(aclnnUpsampleNearestExact2d, any_shape, [](In x, Ints size, double h, double w, Out y) {
  store(y, at::_upsample_nearest_exact2d(x, size, if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleNearestExact2dBackward, any_shape, [](In dy, Ints size, Ints x_size, double h, double w, Out dx) {
  store(dx, at::_upsample_nearest_exact2d_backward(wide(dy), size, x_size, if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleNearestExact3d, any_shape, [](In x, Ints size, double d, double h, double w, Out y) {
  store(y, at::_upsample_nearest_exact3d(x, size, if_positive(d), if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleNearestExact3dBackward, any_shape,
       [](In dy, Ints size, Ints x_size, double d, double h, double w, Out dx) {
  store(dx, at::_upsample_nearest_exact3d_backward(wide(dy), size, x_size, if_positive(d), if_positive(h),
                                                   if_positive(w)));
});
SIM_OP(aclnnUpsampleLinear1d, any_shape, [](In x, Ints size, bool align, double w, Out y) {
  store(y, at::upsample_linear1d(wide(x), size, align, if_positive(w)));
});
SIM_OP(aclnnUpsampleLinear1dBackward, any_shape, [](In dy, Ints size, Ints x_size, bool align, double w, Out dx) {
  store(dx, at::upsample_linear1d_backward(wide(dy), size, x_size, align, if_positive(w)));
});
SIM_OP(aclnnUpsampleBilinear2d, any_shape, [](In x, Ints size, bool align, double h, double w, Out y) {
  store(y, at::upsample_bilinear2d(wide(x), size, align, if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleBilinear2dBackward, any_shape,
       [](In dy, Ints size, Ints x_size, bool align, double h, double w, Out dx) {
  store(dx, at::upsample_bilinear2d_backward(wide(dy), size, x_size, align, if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleBilinear2dAA, any_shape, [](In x, Ints size, bool align, double h, double w, Out y) {
  store(y, at::_upsample_bilinear2d_aa(wide(x), size, align, if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleBilinear2dAABackward, any_shape,
       [](In dy, Ints size, Ints x_size, bool align, double h, double w, Out dx) {
  store(dx, at::_upsample_bilinear2d_aa_backward(wide(dy), size, x_size, align, if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleBicubic2d, any_shape, [](In x, Ints size, bool align, double h, double w, Out y) {
  store(y, at::upsample_bicubic2d(wide(x), size, align, if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleBicubic2dBackward, any_shape,
       [](In dy, Ints size, Ints x_size, bool align, double h, double w, Out dx) {
  store(dx, at::upsample_bicubic2d_backward(wide(dy), size, x_size, align, if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleBicubic2dAA, any_shape, [](In x, Ints size, bool align, double h, double w, Out y) {
  store(y, at::_upsample_bicubic2d_aa(wide(x), size, align, if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleBicubic2dAAGrad, any_shape,
       [](In dy, Ints size, Ints x_size, bool align, double h, double w, Out dx) {
  store(dx, at::_upsample_bicubic2d_aa_backward(wide(dy), size, x_size, align, if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleTrilinear3d, any_shape, [](In x, Ints size, bool align, double d, double h, double w, Out y) {
  store(y, at::upsample_trilinear3d(wide(x), size, align, if_positive(d), if_positive(h), if_positive(w)));
});
SIM_OP(aclnnUpsampleTrilinear3dBackward, any_shape,
       [](In dy, Ints size, Ints x_size, bool align, double d, double h, double w, Out dx) {
  store(dx, at::upsample_trilinear3d_backward(wide(dy), size, x_size, align, if_positive(d), if_positive(h),
                                              if_positive(w)));
});

SIM_OP(aclnnGridSampler2D, any_shape, [](In x, In grid, int64_t mode, int64_t padding, bool align, Out y) {
  store(y, at::grid_sampler_2d(wide(x), wide(grid), mode, padding, align));
});
SIM_OP(aclnnGridSampler2DBackward, any_shape,
       [](In dy, In x, In grid, int64_t mode, int64_t padding, bool align, Mask, OptionalOut dx, OptionalOut dgrid) {
  store({dx, dgrid}, at::grid_sampler_2d_backward(wide(dy), wide(x), wide(grid), mode, padding, align, {true, true}));
});
SIM_OP(aclnnGridSampler3D, any_shape, [](In x, In grid, int64_t mode, int64_t padding, bool align, Out y) {
  store(y, at::grid_sampler_3d(wide(x), wide(grid), mode, padding, align));
});
SIM_OP(aclnnGridSampler3DBackward, any_shape,
       [](In dy, In x, In grid, int64_t mode, int64_t padding, bool align, Mask, OptionalOut dx, OptionalOut dgrid) {
  store({dx, dgrid}, at::grid_sampler_3d_backward(wide(dy), wide(x), wide(grid), mode, padding, align, {true, true}));
});
SIM_OP(aclnnAffineGrid, any_shape, [](In theta, Ints size, bool align, Out y) {
  store(y, at::affine_grid_generator(wide(theta), size, align));
});
// clang-format on

}  // namespace npusim
