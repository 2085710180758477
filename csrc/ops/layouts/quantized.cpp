// Quantized tensors: making them, reading them and moving them. Arithmetic on them falls back.
#include <ATen/quantized/Quantizer.h>

#include "ops/kernels/quantization.h"
#include "ops/layouts/borrow.h"

namespace npu::kernels {
namespace {

bool is_per_tensor(const Tensor& tensor) {
  return tensor.qscheme() == at::kPerTensorAffine;
}

Tensor int_repr(const Tensor& self) {
  return stored_integers(self).clone(self.suggest_memory_format());
}

Tensor dequantize(const Tensor& self) {
  const Tensor integers = stored_integers(self).to(at::kFloat);
  if (is_per_tensor(self)) return (integers - self.q_zero_point()) * self.q_scale();
  const auto along = [&](const Tensor& values) {
    return along_axis(values, self, self.q_per_channel_axis()).to(at::kFloat);
  };
  return (integers - along(self.q_per_channel_zero_points())) * along(self.q_per_channel_scales());
}

at::QuantizerPtr quantizer_on(c10::Device device, const Tensor& tensor) {
  if (is_per_tensor(tensor)) return tensor.quantizer();
  return at::make_per_channel_affine_quantizer(tensor.q_per_channel_scales().to(device),
                                               tensor.q_per_channel_zero_points().to(device),
                                               tensor.q_per_channel_axis(), tensor.scalar_type());
}

Tensor requantized(const Tensor& values, const Tensor& model) {
  if (is_per_tensor(model))
    return at::quantize_per_tensor(values, model.q_scale(), model.q_zero_point(), model.scalar_type());
  return at::quantize_per_channel(values, model.q_per_channel_scales(), model.q_per_channel_zero_points(),
                                  model.q_per_channel_axis(), model.scalar_type());
}

Tensor copy_from(const Tensor& src, const Tensor& dst, bool non_blocking) {
  TORCH_CHECK(dst.is_quantized(), "Copying from quantized Tensor to non-quantized Tensor is not allowed, please use ",
              "dequantize to get a float Tensor from a quantized Tensor");
  const Tensor source = src.is_quantized() ? src : requantized(src.to(dst.device()).expand(dst.sizes()), dst);
  TORCH_CHECK(source.dtype() == dst.dtype() && source.qscheme() == dst.qscheme(),
              "a quantized copy needs one dtype and one qscheme on both sides");
  stored_integers(dst).copy_(stored_integers(source), non_blocking);
  at::set_quantizer_(dst, quantizer_on(dst.device(), source));
  return dst;
}

const Tensor& resize(const Tensor& self, c10::IntArrayRef sizes, std::optional<at::MemoryFormat> format) {
  TORCH_CHECK(is_per_tensor(self), "Can only resize quantized tensors with per-tensor schemes!");
  const Tensor integers = stored_integers(self).resize_(sizes, format);
  self.unsafeGetTensorImpl()->set_sizes_and_strides(integers.sizes(), integers.strides());
  return self;
}

// How ATen's fallback writes a result back.
Tensor write_back(const Tensor& result, const Tensor& out) {
  return copy_from(result, out.sizes() == result.sizes() ? out : kernels::resize(out, result.sizes(), {}), false);
}

// ATen's form leaves a tensor that has gaps on its own device.
Tensor to_copy(const Tensor& self, std::optional<at::ScalarType> dtype, std::optional<at::Layout> layout,
               std::optional<at::Device> device, std::optional<bool> pin, bool non_blocking,
               std::optional<at::MemoryFormat> format) {
  const Tensor packed =
      self.contiguous(format == at::MemoryFormat::Preserve || !format ? self.suggest_memory_format() : *format);
  return at::native::_to_copy(packed, dtype, layout, device, pin, non_blocking, std::nullopt);
}

// ATen's form would make a tensor that claims to be quantized and has no quantizer.
Tensor view_as_dtype(const Tensor&, at::ScalarType) {
  TORCH_CHECK(false, "a quantized tensor cannot be viewed as another dtype; use int_repr()");
}

TORCH_LIBRARY_IMPL(aten, QuantizedPrivateUse1, library) {
  library.impl("_copy_from", &copy_from);
  library.impl("_copy_from_and_resize", &write_back);
  library.impl("_to_copy", &to_copy);
  library.impl("dequantize.self", &dequantize);
  library.impl("int_repr", &int_repr);
  library.impl("resize_", &resize);
  library.impl("view.dtype", &view_as_dtype);
  register_remaining_ops(
      library, c10::DispatchKey::QuantizedCPU, /*with_pointwise=*/false,
      "_empty_affine_quantized _empty_per_channel_affine_quantized _reshape_alias as_strided clone "
      "dequantize empty empty_like empty_quantized empty_strided q_per_channel_axis q_per_channel_scales "
      "q_per_channel_zero_points q_scale q_zero_point qscheme set_ squeeze unfold unsqueeze view");
}

}  // namespace
}  // namespace npu::kernels
