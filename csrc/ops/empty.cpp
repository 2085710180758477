// Making tensors and changing what they point at: empty, resize_ and set_.
#include "ops/empty.h"

#include <ATen/EmptyTensor.h>
#include <ATen/native/Resize.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/set_native.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "ops/wheel_results.h"
#include "runtime/allocator.h"
#include "runtime/device.h"
#include "runtime/storage.h"

namespace npu {
namespace {

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

// A c10::DeviceGuard, without its virtual calls.
class CurrentDevice {
 public:
  explicit CurrentDevice(c10::DeviceIndex device) {
    if (device != current_device()) previous_ = exchange_device(device);
  }

  CurrentDevice(const CurrentDevice&) = delete;
  ~CurrentDevice() { restore_device(previous_); }

 private:
  c10::DeviceIndex previous_ = -1;
};

bool fills_new_memory() {
  return at::globalContext().deterministicAlgorithms() && at::globalContext().deterministicFillUninitializedMemory();
}

at::Tensor fill_if_deterministic(at::Tensor tensor) {
  if (fills_new_memory()) [[unlikely]]
    at::native::fill_empty_deterministic_(tensor);
  return tensor;
}

void check_options(std::optional<at::Layout> layout, std::optional<bool> pin_memory) {
  TORCH_CHECK(c10::layout_or_default(layout) == at::kStrided, "npu cannot make a tensor with layout ", *layout,
              " here");
  TORCH_CHECK(!pin_memory.value_or(false), "Only dense CPU tensors can be pinned");
}

at::Tensor empty(c10::IntArrayRef sizes, std::optional<at::ScalarType> dtype, std::optional<at::Layout> layout,
                 std::optional<at::Device> device, std::optional<bool> pin_memory,
                 std::optional<at::MemoryFormat> format) {
  check_options(layout, pin_memory);
  const c10::DeviceGuard guard(device.value_or(kNPU));
  at::Tensor made = at::detail::empty_generic(sizes, &allocator(), kKeys, c10::dtype_or_default(dtype), format);
  judge_new_tensor("aten::empty", made, format, /*own_depth=*/0);
  return fill_if_deterministic(std::move(made));
}

at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides, std::optional<at::ScalarType> dtype,
                         std::optional<at::Layout> layout, std::optional<at::Device> device,
                         std::optional<bool> pin_memory) {
  check_options(layout, pin_memory);
  const c10::DeviceGuard guard(device.value_or(kNPU));
  return fill_if_deterministic(
      at::detail::empty_strided_generic(sizes, strides, &allocator(), kKeys, c10::dtype_or_default(dtype)));
}

// The storage grows first, so that a failure leaves the tensor as it was.
void reshape_and_grow(const at::Tensor& self, c10::IntArrayRef sizes, c10::IntArrayRef strides, int64_t offset) {
  at::detail::check_size_nonnegative(sizes);
  const size_t bytes = strides.empty() ? at::detail::computeStorageNbytesContiguous(sizes, self.itemsize(), offset)
                                       : at::detail::computeStorageNbytes(sizes, strides, self.itemsize(), offset);
  if (std::ranges::count(sizes, 0) == 0 && bytes > self.storage().nbytes()) resize_storage(self.storage(), bytes);
  c10::TensorImpl& impl = *self.unsafeGetTensorImpl();
  if (strides.empty()) {
    impl.set_sizes_contiguous(sizes);
  } else {
    impl.set_sizes_and_strides(sizes, strides);
  }
  impl.set_storage_offset(offset);
}

const at::Tensor& resize(const at::Tensor& self, c10::IntArrayRef sizes, std::optional<at::MemoryFormat> format) {
  TORCH_CHECK(format != at::MemoryFormat::Preserve, "Unsupported memory format ", *format);
  const size_t old_bytes = self.storage().nbytes();
  if (self.sizes() != sizes) reshape_and_grow(self, sizes, {}, self.storage_offset());
  if (format) self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  if (fills_new_memory()) [[unlikely]]
    at::native::fill_resize_deterministic_(self, static_cast<int64_t>(old_bytes));
  return self;
}

at::Tensor& set_storage(at::Tensor& self, at::Storage source, int64_t offset, c10::IntArrayRef sizes,
                        c10::IntArrayRef strides) {
  at::native::checkSetStorage(self, std::move(source), offset, sizes, strides);
  reshape_and_grow(self, sizes, strides, offset);
  return self;
}

at::Tensor& set_nothing(at::Tensor& self) {
  return set_storage(self, new_tensor({0}, {}, self.options()).storage(), 0, {0}, {});
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", TORCH_FN(empty));
  library.impl("empty_strided", TORCH_FN(empty_strided));
  library.impl("resize_", TORCH_FN(resize));
  library.impl("set_", TORCH_FN(set_nothing));
  library.impl("set_.source_Storage_storage_offset", TORCH_FN(set_storage));
  library.impl("set_.source_Storage", TORCH_FN(at::native::set_));
  library.impl("set_.source_Tensor", TORCH_FN(at::native::set_tensor_));
}

}  // namespace

at::Tensor new_tensor(c10::IntArrayRef sizes, c10::IntArrayRef strides, const at::TensorOptions& options) {
  TORCH_CHECK(options.device().is_privateuseone(), "Expected all tensors to be on the same device, but found at least ",
              "two devices, npu and ", options.device(), "!");
  const CurrentDevice current(options.device().index());
  const at::ScalarType dtype = options.dtype().toScalarType();
  if (!strides.empty()) return at::detail::empty_strided_generic(sizes, strides, &allocator(), kKeys, dtype);
  return at::detail::empty_generic(sizes, &allocator(), kKeys, dtype, options.memory_format_opt());
}

at::Tensor new_tensor_like(const at::Tensor& model, at::ScalarType dtype) {
  const CurrentDevice current(model.device().index());
  return at::detail::empty_generic(model.sizes(), &allocator(), kKeys, dtype, std::nullopt);
}

}  // namespace npu
