#include "ops/kernels/factories.h"

#include <ATen/native/RangeUtils.h>
#include <ATen/native/TensorFactories.h>

#include "generated/factories.h"
#include "runtime/device.h"

namespace npu::kernels {
namespace {

// Unlike other writes, a fill may go to an expanded view: every alias of an element receives the same value.
at::Tensor without_repeats(const at::Tensor& self) {
  if (self.is_contiguous()) return self;
  c10::DimVector sizes(self.sizes());
  for (int64_t d = 0; d < self.dim(); ++d) sizes[d] = self.stride(d) == 0 ? std::min<int64_t>(sizes[d], 1) : sizes[d];
  return self.as_strided(sizes, self.strides());
}

}  // namespace

at::Tensor& fill_scalar_(at::Tensor& self, const at::Scalar& value) {
  if (attempt([&] { NPU_LAUNCH(aclnnInplaceFillScalar, Out(without_repeats(self)), value); })) return self;
  without_repeats(self).copy_(at::scalar_tensor(value, self.options().device(at::kCPU)));
  return self;
}

at::Tensor& fill_tensor_(at::Tensor& self, const at::Tensor& value) {
  TORCH_CHECK(value.dim() == 0, "fill_ only supports 0-dimension value tensor but got tensor with ", value.dim(),
              " dimensions.");
  if (value.device() != self.device()) return fill_scalar_(self, value.item());
  without_repeats(self).copy_(self.is_alias_of(value) ? value.clone() : value);
  return self;
}

at::Tensor& zero_(at::Tensor& self) {
  return attempt([&] { NPU_LAUNCH(aclnnInplaceZero, Out(without_repeats(self))); }) ? self : fill_scalar_(self, 0);
}

Tensor& arange_start_out(const at::Scalar& start, const at::Scalar& end, const at::Scalar& step, Tensor& out) {
  resize_for_steps(out, out.dtype() == at::kLong ? at::native::compute_arange_size<int64_t>(start, end, step)
                                                 : at::native::compute_arange_size<double>(start, end, step));
  NPU_LAUNCH(aclnnArange, start, end, step, Out(out));
  return out;
}

Tensor& range_out(const at::Scalar& start, const at::Scalar& end, const at::Scalar& step, Tensor& out) {
  at::native::arange_check_bounds(start, end, step);
  resize_for_steps(out, static_cast<int64_t>((end.toDouble() - start.toDouble()) / step.toDouble() + 1));
  NPU_LAUNCH(aclnnRange, start, end, step, Out(out));
  return out;
}

// Forward-mode autograd's zero, which has a shape and no memory.
Tensor efficientzerotensor(c10::IntArrayRef size, std::optional<at::ScalarType> dtype, std::optional<at::Layout>,
                           std::optional<at::Device> device, std::optional<bool>) {
  at::native::ZeroTensorAllocator nothing(c10::Device(kNPU, resolve(device ? device->index() : -1)));
  const c10::DispatchKeySet keys{c10::DispatchKey::PrivateUse1, c10::DispatchKey::ZeroTensor};
  return at::detail::empty_generic(size, &nothing, keys, c10::dtype_or_default(dtype), std::nullopt);
}

}  // namespace npu::kernels
