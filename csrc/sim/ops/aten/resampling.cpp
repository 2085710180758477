// Upsampling and grid sampling. `d`, `h` and `w` are scales.
#include "sim/ops/kernel.h"

namespace npusim {

namespace {

Shape sampled(Call& call, In self, In grid, int64_t dims) {
  expect_rank(call, self, dims + 2, dims + 2);
  expect_rank(call, grid, dims + 2, dims + 2);
  const Ints positions = grid.sizes().slice(1, dims);
  expect_shape(call, grid, concat(concat(self.size(0), positions), dims));
  return concat(self.sizes().slice(0, 2), positions);
}

Result affine_grid_result(Call& call, In theta, Ints size) {
  TORCH_CHECK(size.size() == 4 || size.size() == 5, "the size is ", size, " where 4 or 5 values are needed");
  const int64_t dims = std::ssize(size) - 2;
  expect_shape(call, theta, {size[0], dims, dims + 1});
  return fractional(concat(concat(size[0], size.slice(2)), dims));
}

}  // namespace

SIM_ATEN_OP(aclnnUpsampleNearest1d, (In self, Ints size, Out out), upsample_nearest1d, self, size);
SIM_ATEN_OP(aclnnUpsampleNearest1dV2, (In self, Ints size, float w, Out out), upsample_nearest1d, self, size,
            if_positive(w));
SIM_ATEN_OP(aclnnUpsampleNearest1dBackward, (In grad, Ints size, Ints input_size, double w, Out grad_input),
            upsample_nearest1d_backward, grad, size, input_size, if_positive(w));
SIM_ATEN_OP(aclnnUpsampleNearest2d, (In self, Ints size, Out out), upsample_nearest2d, self, size);
SIM_ATEN_OP(aclnnUpsampleNearest2dV2, (In self, Ints size, float h, float w, Out out), upsample_nearest2d, self, size,
            if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleNearest2dBackward, (In grad, Ints size, Ints input_size, double h, double w, Out grad_input),
            upsample_nearest2d_backward, grad, size, input_size, if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleNearest3d, (In self, Ints size, double d, double h, double w, Out out), upsample_nearest3d,
            self, size, if_positive(d), if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleNearest3dBackward,
            (In grad, Ints size, Ints input_size, double d, double h, double w, Out grad_input),
            upsample_nearest3d_backward, grad, size, input_size, if_positive(d), if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleNearestExact1d, (In self, Ints size, double w, Out out), _upsample_nearest_exact1d, self, size,
            if_positive(w));
SIM_ATEN_OP(aclnnUpsampleNearestExact1dBackward, (In grad, Ints size, Ints input_size, double w, Out grad_input),
            _upsample_nearest_exact1d_backward, grad, size, input_size, if_positive(w));
SIM_ATEN_OP(aclnnUpsampleNearestExact2d, (In self, Ints size, double h, double w, Out out), _upsample_nearest_exact2d,
            self, size, if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleNearestExact2dBackward,
            (In grad, Ints size, Ints input_size, double h, double w, Out grad_input),
            _upsample_nearest_exact2d_backward, grad, size, input_size, if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleNearestExact3d, (In self, Ints size, double d, double h, double w, Out out),
            _upsample_nearest_exact3d, self, size, if_positive(d), if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleNearestExact3dBackward,
            (In grad, Ints size, Ints input_size, double d, double h, double w, Out grad_input),
            _upsample_nearest_exact3d_backward, grad, size, input_size, if_positive(d), if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleLinear1d, (In self, Ints size, bool align_corners, double w, Out out), upsample_linear1d, self,
            size, align_corners, if_positive(w));
SIM_ATEN_OP(aclnnUpsampleLinear1dBackward,
            (In grad, Ints size, Ints input_size, bool align_corners, double w, Out grad_input),
            upsample_linear1d_backward, grad, size, input_size, align_corners, if_positive(w));
SIM_ATEN_OP(aclnnUpsampleBilinear2d, (In self, Ints size, bool align_corners, double h, double w, Out out),
            upsample_bilinear2d, self, size, align_corners, if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleBilinear2dBackward,
            (In grad, Ints size, Ints input_size, bool align_corners, double h, double w, Out grad_input),
            upsample_bilinear2d_backward, grad, size, input_size, align_corners, if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleBilinear2dAA, (In self, Ints size, bool align_corners, double h, double w, Out out),
            _upsample_bilinear2d_aa, self, size, align_corners, if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleBilinear2dAABackward,
            (In grad, Ints size, Ints input_size, bool align_corners, double h, double w, Out grad_input),
            _upsample_bilinear2d_aa_backward, grad, size, input_size, align_corners, if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleBicubic2d, (In self, Ints size, bool align_corners, double h, double w, Out out),
            upsample_bicubic2d, self, size, align_corners, if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleBicubic2dBackward,
            (In grad, Ints size, Ints input_size, bool align_corners, double h, double w, Out grad_input),
            upsample_bicubic2d_backward, grad, size, input_size, align_corners, if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleBicubic2dAA, (In self, Ints size, bool align_corners, double h, double w, Out out),
            _upsample_bicubic2d_aa, self, size, align_corners, if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleBicubic2dAAGrad,
            (In grad, Ints size, Ints input_size, bool align_corners, double h, double w, Out grad_input),
            _upsample_bicubic2d_aa_backward, grad, size, input_size, align_corners, if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleTrilinear3d, (In self, Ints size, bool align_corners, double d, double h, double w, Out out),
            upsample_trilinear3d, self, size, align_corners, if_positive(d), if_positive(h), if_positive(w));
SIM_ATEN_OP(aclnnUpsampleTrilinear3dBackward,
            (In grad, Ints size, Ints input_size, bool align_corners, double d, double h, double w, Out grad_input),
            upsample_trilinear3d_backward, grad, size, input_size, align_corners, if_positive(d), if_positive(h),
            if_positive(w));

SIM_OP(aclnnGridSampler2D, (In self, In grid, int64_t mode, int64_t padding, bool align_corners, Out out),
       shaped(sampled(call, self, grid, 2), self),
       store(out, at::grid_sampler_2d(wide(self), wide(grid), mode, padding, align_corners)));
SIM_OP(aclnnGridSampler2DBackward,
       (In grad, In self, In grid, int64_t mode, int64_t padding, bool align_corners, Mask wanted,
        OptionalOut grad_input, OptionalOut grad_grid),
       several(gradient(call, self, grad, sampled(call, self, grid, 2)), grid),
       store({grad_input, grad_grid}, at::grid_sampler_2d_backward(wide(grad), wide(self), wide(grid), mode, padding,
                                                                   align_corners, {true, true})));
SIM_OP(aclnnGridSampler3D, (In self, In grid, int64_t mode, int64_t padding, bool align_corners, Out out),
       shaped(sampled(call, self, grid, 3), self),
       store(out, at::grid_sampler_3d(wide(self), wide(grid), mode, padding, align_corners)));
SIM_OP(aclnnGridSampler3DBackward,
       (In grad, In self, In grid, int64_t mode, int64_t padding, bool align_corners, Mask wanted,
        OptionalOut grad_input, OptionalOut grad_grid),
       several(gradient(call, self, grad, sampled(call, self, grid, 3)), grid),
       store({grad_input, grad_grid}, at::grid_sampler_3d_backward(wide(grad), wide(self), wide(grid), mode, padding,
                                                                   align_corners, {true, true})));
SIM_OP(aclnnAffineGrid, (In theta, Ints size, bool align_corners, Out out), affine_grid_result(call, theta, size),
       store(out, at::affine_grid_generator(wide(theta), size, align_corners)));

}  // namespace npusim
