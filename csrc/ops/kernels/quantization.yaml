# From dense tensors to quantized ones, and fake quantization.
quantize_per_tensor: manual
quantize_per_tensor.tensor_qparams: return at::quantize_per_tensor(self, scale.item<double>(), zero_point.item<int64_t>(), dtype)
quantize_per_channel: manual
dequantize.self: return self.to(at::kFloat)
_make_per_tensor_quantized_tensor:
  out = at::_empty_affine_quantized(self.sizes(), self.options().dtype(c10::toQIntType(self.scalar_type())), scale,
  zero_point, self.suggest_memory_format()); stored_integers(out).copy_(self)
_make_per_channel_quantized_tensor:
  out = at::_empty_per_channel_affine_quantized(self.sizes(), scale, zero_point, axis,
  self.options().dtype(c10::toQIntType(self.scalar_type()))); stored_integers(out).copy_(self)

fake_quantize_per_tensor_affine_cachemask:
  TORCH_CHECK(zero_point >= quant_min && zero_point <= quant_max, "`zero_point` must be between `quant_min` and `quant_max`.");
  out0 = like(self); out1 = like(self, at::kBool);
  aclnnFakeQuantPerTensorAffineCachemask(self, shaped({1}, self, at::kFloat).fill_(scale),
  shaped({1}, self, at::kInt).fill_(zero_point), 1.0F, quant_min, quant_max, out0, out1)
_fake_quantize_per_tensor_affine_cachemask_tensor_qparams:
  out0 = like(self); out1 = like(self, at::kBool);
  aclnnFakeQuantPerTensorAffineCachemask(self, scale, zero_point, fake_quant_enabled.item<float>(), quant_min, quant_max,
  out0, out1)
fake_quantize_per_channel_affine_cachemask:
  out0 = like(self); out1 = like(self, at::kBool);
  aclnnFakeQuantPerChannelAffineCachemask(self, scale, zero_point, axis, quant_min, quant_max, out0, out1)
_fake_quantize_learnable_per_tensor_affine:
  return at::fake_quantize_per_tensor_affine(self, scale, whole(zero_point, quant_min, quant_max), quant_min, quant_max)
_fake_quantize_learnable_per_tensor_affine_backward:
  return learnable_backward(grad, self, scale, zero_point, std::nullopt, quant_min, quant_max, grad_factor)
_fake_quantize_learnable_per_channel_affine:
  return at::fake_quantize_per_channel_affine(self, scale, whole(zero_point, quant_min, quant_max), axis, quant_min, quant_max)
_fake_quantize_learnable_per_channel_affine_backward:
  return learnable_backward(grad, self, scale, zero_point, axis, quant_min, quant_max, grad_factor)
