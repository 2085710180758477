# Pooling. aclnn's indices are int32.
avg_pool2d:
  aclnnAvgPool2d(self, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override.value_or(0),
  kKeepDtype, out)
avg_pool2d_backward:
  aclnnAvgPool2dBackward(grad_output, self, kernel_size, stride, padding, ceil_mode, count_include_pad,
  divisor_override.value_or(0), kKeepDtype, out)
avg_pool3d:
  aclnnAvgPool3d(self, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override.value_or(0), out)
avg_pool3d_backward:
  aclnnAvgPool3dBackward(grad_output, self, kernel_size, stride, padding, ceil_mode, count_include_pad,
  divisor_override.value_or(0), out)

_adaptive_avg_pool2d: out = resized(self, output_size); aclnnAdaptiveAvgPool2d(self, output_size, out)
_adaptive_avg_pool2d_backward: out = image_like(self); aclnnAdaptiveAvgPool2dBackward(grad_output, self, out)
_adaptive_avg_pool3d:
  out = resized(self, output_size, /*keeps_format=*/false); aclnnAdaptiveAvgPool3d(self, output_size, out)
_adaptive_avg_pool3d_backward: out = like(self); aclnnAdaptiveAvgPool3dBackward(grad_output, self, out)
adaptive_avg_pool2d.out: write_output(Form::kOut, out, at::_adaptive_avg_pool2d(self, output_size))
adaptive_avg_pool3d.out: write_output(Form::kOut, out, at::_adaptive_avg_pool3d(self, output_size))
adaptive_max_pool2d: aclnnAdaptiveMaxPool2d(self, output_size, out0, out1)
adaptive_max_pool2d_backward: aclnnAdaptiveMaxPool2dBackward(grad_output, self, indices, out)
adaptive_max_pool3d:
  const Tensor found = like(out1, at::kInt);
  aclnnAdaptiveMaxPool3d(self, output_size, out0, Out(found)); out1.copy_(found)
adaptive_max_pool3d_backward: aclnnAdaptiveMaxPool3dBackward(grad_output, self, indices.to(at::kInt), out)

max_pool2d_with_indices: manual
max_pool2d_with_indices_backward: manual
max_pool3d_with_indices:
  out0 = pooled3d(self, kernel_size, stride, padding, dilation, ceil_mode);
  const Tensor found = at::empty_like(out0, at::kInt);
  aclnnMaxPool3dWithArgmax(self, kernel_size, stride, padding, dilation, ceil_mode, out0, Out(found));
  out1 = found.to(at::kLong)
max_pool3d_with_indices_backward:
  out = volume_like(self, self.sizes().slice(std::max<int64_t>(self.dim() - 3, 0)));
  aclnnMaxPool3dWithArgmaxBackward(grad_output, self, indices.to(at::kInt), kernel_size, stride, padding, dilation,
  ceil_mode, out)
max_unpool2d: out = resized(self, output_size); aclnnMaxUnpool2d(self, indices, output_size, out)
max_unpool3d:
  out = resized(self, output_size, /*keeps_format=*/false);
  aclnnMaxUnpool3d(self, indices, output_size, stride, padding, out)
