// A whole PyTorch backend in one file. docs/guide/ explains each part.
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/add.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/alloc_cpu.h>
#include <torch/library.h>

#include <cstring>

namespace {

constexpr c10::DeviceType kToy = c10::DeviceType::PrivateUse1;
const c10::Device kDevice(kToy, 0);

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

// Memory. The device in a DataPtr is what makes a tensor a toy tensor.
struct Allocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* memory = driver::allocate(bytes);
    return {memory, memory, driver::release, kDevice};
  }

  void copy_data(void* dst, const void* src, size_t bytes) const override { driver::copy(dst, src, bytes); }
};

Allocator g_allocator;
REGISTER_ALLOCATOR(kToy, &g_allocator)

// The guard is how PyTorch switches devices and streams. There is one of each here, and all work is synchronous.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kToy; }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  c10::Device getDevice() const override { return kDevice; }
  void setDevice(c10::Device device) const override { TORCH_CHECK(device.index() <= 0, "there is no ", device); }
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

// Hooks answer what ATen asks of any accelerator. Without them, backward() raises.
struct Hooks final : at::PrivateUse1HooksInterface {
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }

  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    c10::DataPtr memory = g_allocator.allocate(bytes);
    driver::copy(memory.get(), storage.data(), std::min(bytes, storage.nbytes()));
    storage.set_data_ptr_noswap(std::move(memory));
    storage.set_nbytes(bytes);
  }

#ifdef TOY_HAS_GENERATORS  // chapter 5 of the guide defines these
  const at::Generator& getDefaultGenerator(c10::DeviceIndex) const override;
  at::Generator getNewGenerator(c10::DeviceIndex) const override;
#endif
};

[[maybe_unused]] const bool kHooked = (at::RegisterPrivateUse1HooksInterface(new Hooks()), true);

// Every new tensor comes from one of these two.
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

at::Tensor empty(c10::IntArrayRef sizes, std::optional<at::ScalarType> dtype, std::optional<at::Layout>,
                 std::optional<at::Device> device, std::optional<bool>, std::optional<at::MemoryFormat> format) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_generic(sizes, &g_allocator, kKeys, c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides, std::optional<at::ScalarType> dtype,
                         std::optional<at::Layout>, std::optional<at::Device> device, std::optional<bool>) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_strided_generic(sizes, strides, &g_allocator, kKeys, c10::dtype_or_default(dtype));
}

const at::Tensor& resize(const at::Tensor& self, c10::IntArrayRef sizes, std::optional<at::MemoryFormat> format) {
  const size_t bytes = at::detail::computeStorageNbytesContiguous(sizes, self.itemsize(), self.storage_offset());
  if (bytes > self.storage().nbytes()) Hooks().resizePrivateUse1Bytes(self.storage(), bytes);
  if (sizes != self.sizes()) self.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  if (format) self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  return self;
}

// Toy memory is host memory, so the CPU can do the strides and casts. A real device moves only raw bytes.
at::Tensor on_host(const at::Tensor& tensor) {
  return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), tensor.options().device(at::kCPU));
}

// copy_, to() and cpu() all end up here.
at::Tensor copy_from(const at::Tensor& src, const at::Tensor& dst, bool /*non_blocking*/) {
  TORCH_CHECK(!src.is_conj() && !src.is_neg() && !dst.is_conj() && !dst.is_neg(), "toy has no conjugate views");
  if (dst.numel()) on_host(dst).copy_(on_host(src));
  return dst;
}

// The fallback writes its results back with this.
at::Tensor copy_from_and_resize(const at::Tensor& src, const at::Tensor& dst) {
  return copy_from(src, dst.resize_(src.sizes()), false);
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

// Module.to() keeps shared weights shared only if this says that a parameter's data can be swapped in place.
bool has_compatible_shallow_copy_type(const at::Tensor& self, const at::Tensor& from) {
  return self.layout() == at::kStrided && from.layout() == at::kStrided && !self.is_meta() && !from.is_meta();
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", &empty);
  library.impl("empty_strided", &empty_strided);
  library.impl("resize_", &resize);
  library.impl("_copy_from", &copy_from);
  library.impl("_copy_from_and_resize", &copy_from_and_resize);
  library.impl("add.Tensor", &add);

  // Views touch no data, so ATen's own functions serve. The fallback would copy, and lose the aliasing.
  library.impl("as_strided", &at::native::as_strided_tensorimpl);
  library.impl("view", &at::native::view);
  library.impl("_reshape_alias", &at::native::_reshape_alias);
  library.impl("unfold", &at::native::unfold);
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  library.impl("_has_compatible_shallow_copy_type", &has_compatible_shallow_copy_type);
}

// Any op with no kernel copies its tensors to the CPU, runs there, and copies the results back.
void fallback(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<fallback>());
}

// These keys resolve their bit by copying, which would recurse for ever.
TORCH_LIBRARY_IMPL(aten, Conjugate, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(aten, Negative, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}

}  // namespace
