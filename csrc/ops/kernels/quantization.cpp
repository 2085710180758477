#include "ops/kernels/quantization.h"

#include "generated/quantization.h"

namespace npu::kernels {
namespace {

void expect_whole_bytes(at::ScalarType dtype) {
  TORCH_CHECK_NOT_IMPLEMENTED(dtype == at::kQInt8 || dtype == at::kQUInt8 || dtype == at::kQInt32,
                              "npu has the quantized dtypes qint8, quint8 and qint32, and not ", dtype);
}

std::pair<int64_t, int64_t> range_of(at::ScalarType dtype) {
  expect_whole_bytes(dtype);
  if (dtype == at::kQInt32) return {INT32_MIN, INT32_MAX};
  return {dtype == at::kQInt8 ? INT8_MIN : 0, dtype == at::kQInt8 ? INT8_MAX : UINT8_MAX};
}

// The last clamp is for qint32, whose upper bound is no float32.
Tensor to_integers(const Tensor& shifted, at::ScalarType dtype) {
  const auto [low, high] = range_of(dtype);
  return shifted.round().clamp_(low, high).to(at::kLong).clamp_(low, high).to(c10::toUnderlying(dtype));
}

void expect_float(const Tensor& tensor) {
  TORCH_CHECK(tensor.dtype() == at::kFloat, "Quantize only works on Float Tensor, got ", tensor.dtype());
}

}  // namespace

Tensor stored_integers(const Tensor& quantized) {
  expect_whole_bytes(quantized.scalar_type());
  return at::empty({0}, at::TensorOptions(quantized.device()).dtype(c10::toUnderlying(quantized.scalar_type())))
      .set_(quantized.storage(), quantized.storage_offset(), quantized.sizes(), quantized.strides());
}

Tensor along_axis(const Tensor& values, const Tensor& tensor, int64_t axis) {
  TORCH_CHECK(axis >= 0 && axis < tensor.dim(),
              "Channel axis out of range in per channel affine quantization. Got: ", axis);
  TORCH_CHECK(values.numel() == tensor.size(axis), "there must be a scale and a zero point for each of the ",
              tensor.size(axis), " channels, but got ", values.numel());
  c10::DimVector sizes(tensor.dim(), 1);
  sizes[axis] = values.numel();
  return values.to(tensor.device()).reshape(sizes);
}

Tensor quantize_per_tensor(const Tensor& self, double scale, int64_t zero_point, at::ScalarType dtype) {
  const auto [low, high] = range_of(dtype);
  TORCH_CHECK(zero_point >= low && zero_point <= high, "zero_point ", zero_point, " is out of range for ", dtype);
  expect_float(self);
  const Tensor shifted = at::add(at::full({}, zero_point, self.options()), self, 1 / static_cast<float>(scale));
  return at::_make_per_tensor_quantized_tensor(to_integers(shifted, dtype), scale, zero_point);
}

Tensor quantize_per_channel(const Tensor& self, const Tensor& scales, const Tensor& zero_points, int64_t axis,
                            at::ScalarType dtype) {
  const auto [low, high] = range_of(dtype);
  expect_float(self);
  const Tensor scaled = self * along_axis(scales, self, axis).to(at::kFloat).reciprocal();
  const Tensor zeros = along_axis(zero_points, self, axis);
  const bool in_range = zeros.is_floating_point() || (zeros.ge(low) & zeros.le(high)).all().item<bool>();
  TORCH_CHECK(in_range, "a zero_point is out of range for ", dtype);
  return at::_make_per_channel_quantized_tensor(to_integers(scaled + zeros.to(at::kFloat), dtype), scales, zero_points,
                                                axis);
}

// Inside the range, the scale's gradient is the rounding error. Outside, it is the bound, and only there does the zero
// point have one.
std::tuple<Tensor, Tensor, Tensor> learnable_backward(const Tensor& grad, const Tensor& self, const Tensor& scale,
                                                      const Tensor& zero_point, std::optional<int64_t> axis,
                                                      int64_t low, int64_t high, double factor) {
  const auto spread = [&](const Tensor& values) { return axis ? along_axis(values, self, *axis) : values.reshape({}); };
  const Tensor step = spread(scale), zero = spread(whole(zero_point, low, high)), scaled = self * step.reciprocal();
  const Tensor rounded = scaled.round() + zero, inside = rounded.ge(low) & rounded.le(high);
  const auto total = [&](const Tensor& slope) { return at::sum_to(slope * grad * factor, step.sizes()).reshape({-1}); };
  return {grad * inside, total(rounded.clamp(low, high) - zero - at::where(inside, scaled, 0)), total(~inside * -step)};
}

}  // namespace npu::kernels
