// Chapter 3: a structured operator. ATen works out the output, and the backend only allocates and computes.
#include <ATen/native/Resize.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/mul_meta.h>
#include <torch/version.h>

namespace {

// A real driver's kernel takes addresses, sizes and strides. This one lets the CPU walk them.
void launch_mul(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b, at::ScalarType dtype) {
  if (out.numel()) on_host(out).copy_(on_host(a).to(dtype).mul(on_host(b).to(dtype)));
}

// meta() checks the operands, and then calls set_output_raw_strided with the shape, strides and dtype of the result.
struct Mul final : at::meta::structured_mul_Tensor {
  at::Tensor out;  // undefined, unless the caller gave one

  const at::Tensor& maybe_get_output(int64_t) override { return out; }

#if TORCH_VERSION_MINOR < 13
  void set_output_raw_strided(int64_t i, c10::IntArrayRef sizes, c10::IntArrayRef strides, at::TensorOptions options,
                              at::DimnameList names) override {
    prepare(sizes, strides, options);
    structured_mul_Tensor::set_output_raw_strided(i, sizes, strides, options, names);
  }
#else
  void set_output_raw_strided(int64_t i, c10::IntArrayRef sizes, c10::IntArrayRef strides,
                              at::TensorOptions options) override {
    prepare(sizes, strides, options);
    structured_mul_Tensor::set_output_raw_strided(i, sizes, strides, options);
  }
#endif

  void prepare(c10::IntArrayRef sizes, c10::IntArrayRef strides, at::TensorOptions options) {
    if (out.defined()) {
      at::native::resize_output(out, sizes);
    } else {
      out = strides.empty() ? at::empty(sizes, options) : at::empty_strided(sizes, strides, options);
    }
  }

  at::Tensor run(const at::Tensor& self, const at::Tensor& other, at::Tensor given = {}) {
    out = std::move(given);
    meta(self, other);
    launch_mul(out, self, other, common_dtype());
    return out;
  }
};

at::Tensor mul(const at::Tensor& self, const at::Tensor& other) {
  return Mul().run(self, other);
}

at::Tensor& mul_(at::Tensor& self, const at::Tensor& other) {
  Mul().run(self, other, self);
  return self;
}

at::Tensor& mul_out(const at::Tensor& self, const at::Tensor& other, at::Tensor& out) {
  Mul().run(self, other, out);
  return out;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("mul.Tensor", &mul);
  library.impl("mul_.Tensor", &mul_);
  library.impl("mul.out", &mul_out);
}

}  // namespace
