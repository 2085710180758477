# Upsampling and grid sampling.
upsample_nearest1d:
  scale_fits_float(scales, self.size(2), out.size(2)):
    aclnnUpsampleNearest1dV2(self, output_size, float(scales.value_or(0)), out)
  else:
    const Tensor volume = out.unsqueeze(2).unsqueeze(2);
    aclnnUpsampleNearest3d(self.unsqueeze(2).unsqueeze(2), volume.sizes().slice(2), 0.0, 0.0, *scales, Out(volume))
upsample_nearest1d_backward:
  aclnnUpsampleNearest1dBackward(grad_output, output_size, input_size, scales.value_or(0), out)
upsample_nearest2d:
  scale_fits_float(scales_h, self.size(2), out.size(2)) && scale_fits_float(scales_w, self.size(3), out.size(3)):
    aclnnUpsampleNearest2dV2(self, output_size, float(scales_h.value_or(0)), float(scales_w.value_or(0)), out)
  else:
    const Tensor volume = out.unsqueeze(2);
    aclnnUpsampleNearest3d(self.unsqueeze(2), volume.sizes().slice(2), 0.0, scales_h.value_or(0), scales_w.value_or(0),
    Out(volume))
upsample_nearest2d_backward:
  aclnnUpsampleNearest2dBackward(grad_output, output_size, input_size, scales_h.value_or(0), scales_w.value_or(0), out)
upsample_nearest3d:
  aclnnUpsampleNearest3d(self, output_size, scales_d.value_or(0), scales_h.value_or(0), scales_w.value_or(0), out)
upsample_nearest3d_backward:
  aclnnUpsampleNearest3dBackward(grad_output, output_size, input_size, scales_d.value_or(0), scales_h.value_or(0), scales_w.value_or(0), out)
_upsample_nearest_exact1d: aclnnUpsampleNearestExact1d(self, output_size, scales.value_or(0), out)
_upsample_nearest_exact1d_backward:
  aclnnUpsampleNearestExact1dBackward(grad_output, output_size, input_size, scales.value_or(0), out)
_upsample_nearest_exact2d:
  aclnnUpsampleNearestExact2d(self, output_size, scales_h.value_or(0), scales_w.value_or(0), out)
_upsample_nearest_exact2d_backward:
  aclnnUpsampleNearestExact2dBackward(grad_output, output_size, input_size, scales_h.value_or(0), scales_w.value_or(0), out)
_upsample_nearest_exact3d:
  aclnnUpsampleNearestExact3d(self, output_size, scales_d.value_or(0), scales_h.value_or(0), scales_w.value_or(0), out)
_upsample_nearest_exact3d_backward:
  aclnnUpsampleNearestExact3dBackward(grad_output, output_size, input_size, scales_d.value_or(0), scales_h.value_or(0), scales_w.value_or(0), out)
upsample_linear1d: aclnnUpsampleLinear1d(self, output_size, align_corners, scales.value_or(0), out)
upsample_linear1d_backward:
  aclnnUpsampleLinear1dBackward(grad_output, output_size, input_size, align_corners, scales.value_or(0), out)
upsample_bilinear2d:
  aclnnUpsampleBilinear2d(self, output_size, align_corners, scales_h.value_or(0), scales_w.value_or(0), out)
upsample_bilinear2d_backward:
  aclnnUpsampleBilinear2dBackward(grad_output, output_size, input_size, align_corners, scales_h.value_or(0), scales_w.value_or(0), out)
_upsample_bilinear2d_aa:
  aclnnUpsampleBilinear2dAA(self, output_size, align_corners, scales_h.value_or(0), scales_w.value_or(0), out)
_upsample_bilinear2d_aa_backward:
  aclnnUpsampleBilinear2dAABackward(grad_output, output_size, input_size, align_corners, scales_h.value_or(0), scales_w.value_or(0), out)
upsample_bicubic2d:
  aclnnUpsampleBicubic2d(self, output_size, align_corners, scales_h.value_or(0), scales_w.value_or(0), out)
upsample_bicubic2d_backward:
  aclnnUpsampleBicubic2dBackward(grad_output, output_size, input_size, align_corners, scales_h.value_or(0), scales_w.value_or(0), out)
_upsample_bicubic2d_aa:
  aclnnUpsampleBicubic2dAA(self, output_size, align_corners, scales_h.value_or(0), scales_w.value_or(0), out)
_upsample_bicubic2d_aa_backward:
  aclnnUpsampleBicubic2dAAGrad(grad_output, output_size, input_size, align_corners, scales_h.value_or(0), scales_w.value_or(0), out)
upsample_trilinear3d:
  aclnnUpsampleTrilinear3d(self, output_size, align_corners, scales_d.value_or(0), scales_h.value_or(0), scales_w.value_or(0), out)
upsample_trilinear3d_backward:
  aclnnUpsampleTrilinear3dBackward(grad_output, output_size, input_size, align_corners, scales_d.value_or(0), scales_h.value_or(0), scales_w.value_or(0), out)

grid_sampler_2d:
  out = sampled(input, grid, 2, interpolation_mode);
  aclnnGridSampler2D(input, grid, interpolation_mode, padding_mode, align_corners, out)
grid_sampler_2d_backward:
  out0 = like(input); out1 = like(grid);
  aclnnGridSampler2DBackward(grad_output, input, grid, interpolation_mode, padding_mode, align_corners, output_mask,
  out0, out1)
grid_sampler_3d:
  out = sampled(input, grid, 3, interpolation_mode);
  aclnnGridSampler3D(input, grid, interpolation_mode, padding_mode, align_corners, out)
grid_sampler_3d_backward:
  out0 = like(input); out1 = like(grid);
  aclnnGridSampler3DBackward(grad_output, input, grid, interpolation_mode, padding_mode, align_corners, output_mask,
  out0, out1)
