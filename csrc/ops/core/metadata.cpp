// Ops that touch no data. The fallback would copy, and so lose the aliasing that is their point.
#include <ATen/ops/_has_compatible_shallow_copy_type_native.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/is_set_to_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <torch/library.h>

#include "runtime/allocator.h"

namespace npu {
namespace {

bool is_plain_dense(const at::Tensor& tensor) {
  return (tensor.is_cpu() || tensor.is_privateuseone()) && tensor.layout() == at::kStrided && !tensor.is_quantized() &&
         !tensor.is_nested();
}

// Note [Tied weights]
// Module.to() keeps each Parameter object, and so keeps shared weights shared, only if this says that its data can be
// swapped in place. ATen's own list of such devices leaves PrivateUse1 out.
bool has_compatible_shallow_copy_type(const at::Tensor& self, const at::Tensor& from) {
  return (is_plain_dense(self) && is_plain_dense(from)) || at::native::_has_compatible_shallow_copy_type(self, from);
}

void record_stream(at::Tensor& self, at::Stream stream) {
  allocator().recordStream(self.storage().data_ptr(), stream);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_has_compatible_shallow_copy_type", TORCH_FN(has_compatible_shallow_copy_type));
  library.impl("_reshape_alias", TORCH_FN(at::native::_reshape_alias));
  library.impl("as_strided", TORCH_FN(at::native::as_strided_tensorimpl));
  library.impl("is_set_to", TORCH_FN(at::native::is_set_to));
  library.impl("record_stream", TORCH_FN(record_stream));
  library.impl("unfold", TORCH_FN(at::native::unfold));
  library.impl("view", TORCH_FN(at::native::view));
  library.impl("view_as_complex", TORCH_FN(at::native::view_as_complex));
  library.impl("view_as_real", TORCH_FN(at::native::view_as_real));
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  library.impl("_has_compatible_shallow_copy_type", TORCH_FN(has_compatible_shallow_copy_type));
}

}  // namespace
}  // namespace npu
