// torch.ops.example.scaled_product(a, b, scale) = a * b * scale, with a meta kernel and a gradient.
#include <torch/csrc/autograd/custom_function.h>

#include "npu_cpp_extension.h"

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Shapes and dtypes alone, for torch.compile and torch.export.
at::Tensor meta(const at::Tensor& a, const at::Tensor& b, double) {
  TORCH_CHECK(a.sym_sizes() == b.sym_sizes() && a.dtype() == b.dtype(), "a and b must have one shape and dtype");
  return at::empty_like(a);
}

at::Tensor kernel(const at::Tensor& a, const at::Tensor& b, double scale) {
  const c10::OptionalDeviceGuard device_guard(device_of(a));
  const at::Tensor result = meta(a, b, scale);
  EXEC_NPU_CMD(aclnnMul, a, b, result);
  EXEC_NPU_CMD(aclnnInplaceMuls, result, at::Scalar(scale));
  return result;
}

at::Tensor reference(const at::Tensor& a, const at::Tensor& b, double scale) {
  return a * b * scale;
}

at::Tensor dispatch(const at::Tensor& a, const at::Tensor& b, double scale) {
  static const auto op =
      c10::Dispatcher::singleton().findSchemaOrThrow("example::scaled_product", "").typed<decltype(dispatch)>();
  return op.call(a, b, scale);
}

struct Differentiable : torch::autograd::Function<Differentiable> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& a, const at::Tensor& b, double scale) {
    context->save_for_backward({a, b});
    context->saved_data["scale"] = scale;
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    return dispatch(a, b, scale);
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const double scale = context->saved_data["scale"].toDouble();
    return {dispatch(grads[0], saved[1], scale), dispatch(grads[0], saved[0], scale), at::Tensor()};
  }
};

at::Tensor with_autograd(const at::Tensor& a, const at::Tensor& b, double scale) {
  return Differentiable::apply(a, b, scale);
}

}  // namespace

TORCH_LIBRARY(example, library) {
  library.def("scaled_product(Tensor a, Tensor b, float scale) -> Tensor");
  library.impl("scaled_product", c10::DispatchKey::PrivateUse1, &kernel);
  library.impl("scaled_product", c10::DispatchKey::CPU, &reference);
  library.impl("scaled_product", c10::DispatchKey::Meta, &meta);
  library.impl("scaled_product", c10::DispatchKey::Autograd, &with_autograd);
}
