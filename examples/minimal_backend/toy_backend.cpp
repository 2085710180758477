// A whole PyTorch backend in one file. Chapters 1 and 2 of docs/guide/ build it up from top to bottom.
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/add.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/alloc_cpu.h>
#include <torch/library.h>

#include <cstring>

constexpr c10::DeviceType kType = c10::DeviceType::PrivateUse1;
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);
const c10::Device kDevice(kType, 0);

// The driver. A real one is the vendor's library; this one has host memory and one kernel.
namespace driver {

void* allocate(size_t bytes) {
  return c10::alloc_cpu(bytes);
}

void release(void* memory) {
  c10::free_cpu(memory);
}

void copy(void* dst, const void* src, size_t bytes) {
  if (bytes) std::memcpy(dst, src, bytes);
}

void add(float* out, const float* a, const float* b, float alpha, int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = a[i] + alpha * b[i];
}

}  // namespace driver

// The device in a DataPtr is what puts a tensor on that device.
struct Allocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* memory = driver::allocate(bytes);
    return {memory, memory, driver::release, kDevice};
  }

  void copy_data(void* dst, const void* src, size_t bytes) const override { driver::copy(dst, src, bytes); }
};

Allocator g_allocator;
REGISTER_ALLOCATOR(kType, &g_allocator)

void check_device(std::optional<c10::Device> device) {
  TORCH_CHECK(!device || device->index() <= 0, "there is no ", *device);
}

// Every new tensor comes from one of these two.
at::Tensor empty(c10::IntArrayRef sizes, std::optional<at::ScalarType> dtype, std::optional<at::Layout>,
                 std::optional<at::Device> device, std::optional<bool>, std::optional<at::MemoryFormat> format) {
  check_device(device);
  return at::detail::empty_generic(sizes, &g_allocator, kKeys, c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides, std::optional<at::ScalarType> dtype,
                         std::optional<at::Layout>, std::optional<at::Device> device, std::optional<bool>) {
  check_device(device);
  return at::detail::empty_strided_generic(sizes, strides, &g_allocator, kKeys, c10::dtype_or_default(dtype));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", &empty);
  library.impl("empty_strided", &empty_strided);
}

// Views touch no data, so ATen's own functions serve.
TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("as_strided", &at::native::as_strided_tensorimpl);
  library.impl("view", &at::native::view);
  library.impl("_reshape_alias", &at::native::_reshape_alias);
  library.impl("unfold", &at::native::unfold);
  library.impl("view_as_real", &at::native::view_as_real);
  library.impl("view_as_complex", &at::native::view_as_complex);
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  c10::DataPtr memory = g_allocator.allocate(bytes);
  driver::copy(memory.get(), storage.data(), std::min(bytes, storage.nbytes()));
  storage.set_data_ptr_noswap(std::move(memory));
  storage.set_nbytes(bytes);
}

const at::Tensor& resize(const at::Tensor& self, c10::IntArrayRef sizes, std::optional<at::MemoryFormat> format) {
  if (sizes != self.sizes()) {
    const size_t bytes = at::detail::computeStorageNbytesContiguous(sizes, self.itemsize(), self.storage_offset());
    if (bytes > self.storage().nbytes()) resize_storage(self.storage(), bytes);
    self.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  }
  if (format) self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  return self;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("resize_", &resize);
}

// The guard is how PyTorch switches devices and streams. There is one of each here, and all work is synchronous.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kType; }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  c10::Device getDevice() const override { return kDevice; }
  void setDevice(c10::Device device) const override { check_device(device); }
  void uncheckedSetDevice(c10::Device) const noexcept override {}

  c10::Device exchangeDevice(c10::Device device) const override {
    setDevice(device);
    return kDevice;
  }

  c10::Stream getStream(c10::Device) const override { return c10::Stream(c10::Stream::DEFAULT, kDevice); }
  c10::Stream exchangeStream(c10::Stream) const override { return getStream(kDevice); }
  void synchronizeStream(const c10::Stream&) const override {}
  void synchronizeDevice(c10::DeviceIndex) const override {}

  // Autograd orders streams with events.
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

// This device's memory is host memory, so the CPU can do the strides and casts. A real one moves only raw bytes.
at::Tensor on_host(const at::Tensor& tensor) {
  const at::Tensor host =
      at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), tensor.options().device(at::kCPU));
  host._set_conj(tensor.is_conj());
  host._set_neg(tensor.is_neg());
  return host;
}

// copy_, to() and cpu() all end up here.
at::Tensor copy_from(const at::Tensor& src, const at::Tensor& dst, bool /*non_blocking*/) {
  if (dst.numel()) on_host(dst).copy_(on_host(src));
  return dst;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_copy_from", &copy_from);
}

// These keys resolve their bit by copying, which would recurse for ever.
TORCH_LIBRARY_IMPL(aten, Conjugate, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(aten, Negative, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}

// One real operator. It takes what the driver's kernel can do, and leaves the rest to the CPU.
at::Tensor add(const at::Tensor& self, const at::Tensor& other, const at::Scalar& alpha) {
  const auto suits = [&](const at::Tensor& tensor) {
    return tensor.device() == kDevice && tensor.scalar_type() == at::kFloat && tensor.is_contiguous() &&
           tensor.sizes() == self.sizes();
  };
  if (!suits(self) || !suits(other)) return at::add(self.cpu(), other.cpu(), alpha).to(kDevice);
  const at::Tensor out = at::empty(self.sizes(), self.options());
  driver::add(out.data_ptr<float>(), self.data_ptr<float>(), other.data_ptr<float>(), alpha.toFloat(), out.numel());
  return out;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("add.Tensor", &add);
}

// Any op with no kernel copies its tensors to the CPU, runs there, and copies the results back.
void fallback(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<fallback>());
}

// The fallback writes its results back with this.
at::Tensor copy_from_and_resize(const at::Tensor& src, const at::Tensor& dst) {
  return copy_from(src, dst.resize_(src.sizes()), false);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_copy_from_and_resize", &copy_from_and_resize);
}

// Hooks answer what ATen asks of any accelerator.
struct Hooks final : at::PrivateUse1HooksInterface {
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(storage, bytes);
  }

  // A non-blocking download asks for pinned memory. A real driver has a call that allocates it.
  at::Allocator* getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }

#ifdef TOY_HAS_GENERATORS  // chapter 5 of the guide defines these
  const at::Generator& getDefaultGenerator(c10::DeviceIndex) const override;
  at::Generator getNewGenerator(c10::DeviceIndex) const override;
#endif
};

[[gnu::constructor]] void register_hooks() {
  at::RegisterPrivateUse1HooksInterface(new Hooks());
}

// Module.to() keeps shared weights shared only if this says that a parameter's data can be swapped in place.
bool has_compatible_shallow_copy_type(const at::Tensor& self, const at::Tensor& from) {
  return self.layout() == at::kStrided && from.layout() == at::kStrided && !self.is_meta() && !from.is_meta();
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  library.impl("_has_compatible_shallow_copy_type", &has_compatible_shallow_copy_type);
}
