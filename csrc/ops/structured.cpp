#include "ops/structured.h"

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/native/Resize.h>

namespace npu {

void prepare_output(Form form, const at::Tensor& out, c10::IntArrayRef sizes, c10::IntArrayRef strides,
                    const at::TensorOptions& options) {
  if (form == Form::kInPlace) {
    TORCH_CHECK(options.dtype() == out.dtype(), "Bad in-place call: input tensor dtype ", out.dtype(),
                " and output tensor dtype ", options.dtype(), " should match");
    TORCH_CHECK(sizes == out.sizes(), "Bad in-place call: input tensor size ", out.sizes(), " and output tensor size ",
                sizes, " should match");
  } else {
    TORCH_CHECK(options.dtype() == out.dtype(), "Expected out tensor to have dtype ", options.dtype(), ", but got ",
                out.dtype(), " instead");
  }
  if (options.device() != out.device()) throw_mixed_devices(options.device(), out.device(), "an output");
  if (form == Form::kInPlace || !at::native::resize_output(out, sizes)) return;
  if (!strides.empty()) {
    out.as_strided_(sizes, strides);
  } else if (const auto format = options.memory_format_opt()) {
    out.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  }
}

namespace {

// An output that has to be resized takes the result's order of dimensions.
void write(Form form, const at::Tensor& out, const at::Tensor& result, at::ScalarType dtype) {
  const std::vector<int64_t> strides = at::infer_dense_strides(result.sizes(), result.strides());
  prepare_output(form, out, result.sizes(), strides, result.options().dtype(dtype));
  out.copy_(result);
}

}  // namespace

void write_output(Form form, const at::Tensor& out, const at::Tensor& result) {
  if (result.defined()) write(form, out, result, result.scalar_type());
}

void write_cast(const at::Tensor& out, const at::Tensor& result) {
  TORCH_CHECK(c10::canCast(result.scalar_type(), out.scalar_type()), "result type ", result.scalar_type(),
              " can't be cast to the desired output type ", out.scalar_type());
  write(Form::kOut, out, result, out.scalar_type());
}

bool goes_as_number(const at::Tensor& other, const at::Tensor& beside, at::ScalarType dtype) {
  if (!is_host_scalar(other) || beside.is_cpu()) return false;
  return other.unsafeGetTensorImpl()->is_wrapped_number() || dtype == beside.scalar_type();
}

at::Tensor upload_scalar(const at::Tensor& scalar, at::ScalarType dtype, c10::Device device) {
  return new_tensor({}, {}, at::TensorOptions(device).dtype(dtype)).fill_(scalar.to(dtype).item());
}

void PointwiseMeta::configure(Inputs inputs, Result result) {
  at::TensorIteratorConfig config;
  config.add_output(maybe_get_output());
  for (const at::Tensor& input : inputs) config.add_const_input(input);
  config.allow_cpu_scalars(true).promote_inputs_to_common_dtype(true);
  if (result == Result::kPromoted || result == Result::kFloating) {
    config.cast_common_dtype_to_outputs(true).enforce_safe_casting_to_output(true);
    config.promote_integer_inputs_to_float(result == Result::kFloating);
  } else if (!maybe_get_output().defined()) {
    const at::ScalarType first = inputs.begin()->get().scalar_type();
    config.declare_static_dtype(result == Result::kBool ? at::kBool : c10::toRealValueType(first));
  }
  build(config);
}

}  // namespace npu
