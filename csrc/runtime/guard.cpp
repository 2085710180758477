// How c10's generic guards, streams and events reach the device.
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "runtime/allocator.h"
#include "runtime/capture.h"
#include "runtime/device.h"
#include "runtime/dtype.h"
#include "runtime/event.h"
#include "runtime/stream.h"
#include "torch_version.h"

namespace npu {
namespace {

Event& as_event(void* event) {
  return *static_cast<Event*>(event);
}

struct GuardImpl final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kNPU; }

  c10::Device exchangeDevice(c10::Device device) const override { return {kNPU, exchange_device(device.index())}; }
  c10::Device getDevice() const override { return {kNPU, current_device()}; }
  void setDevice(c10::Device device) const override { exchange_device(device.index()); }
  void uncheckedSetDevice(c10::Device device) const noexcept override { restore_device(device.index()); }
  void synchronizeDevice(c10::DeviceIndex device) const override { synchronize_device(device); }

  // Autograd asks this in every backward pass, on any device, so a broken runtime must not throw here.
  c10::DeviceIndex deviceCount() const noexcept override {
    try {
      return device_count();
    } catch (const std::exception&) {
      return 0;
    }
  }

  c10::DeviceCapability getDeviceCapability(c10::Device device) const override {
    resolve(device.index());
    c10::DeviceCapability capability;
    capability.capability_data.capability_bits = 0;
    for (int type = 0; type < c10::NumScalarTypes; ++type) {
      if (is_computed_with(static_cast<c10::ScalarType>(type)))
        capability.capability_data.capability_bits |= 1ull << type;
    }
    return capability;
  }

  c10::Stream getStream(c10::Device device) const override { return current_stream(device.index()); }
  c10::Stream getDefaultStream(c10::Device device) const override { return default_stream(device.index()); }
  c10::Stream getNewStream(c10::Device device, int) const override { return stream_from_pool(device.index()); }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool) const override { return getNewStream(device, 0); }
  c10::Stream exchangeStream(c10::Stream stream) const override { return exchange_stream(stream); }
#if NPU_TORCH_HAS_NATIVE_STREAMS
  void* getStreamNativeHandle(c10::Stream stream) const override { return native_handle(stream); }
#endif
  bool queryStream(const c10::Stream& stream) const override { return query(stream); }
#if NPU_TORCH_HAS_GRAPH_INTERFACE
  bool isStreamCapturing(const c10::Stream& stream) const override { return capture_of(stream) != nullptr; }
#endif
  void synchronizeStream(const c10::Stream& stream) const override { synchronize(stream); }

  void recordDataPtrOnStream(const c10::DataPtr& pointer, const c10::Stream& stream) const override {
    allocator().recordStream(pointer, stream);
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex, c10::EventFlag flag) const override {
    if (!*event) *event = new Event(stream.device_index(), /*timed=*/flag == c10::EventFlag::BACKEND_DEFAULT);
    as_event(*event).record(stream);
  }

  void block(void* event, const c10::Stream& stream) const override {
    if (event) as_event(event).block(stream);
  }

  void synchronizeEvent(void* event) const override {
    if (event) as_event(event).synchronize();
  }

  bool queryEvent(void* event) const override { return !event || as_event(event).query(); }
  void destroyEvent(void* event, c10::DeviceIndex) const noexcept override { delete static_cast<Event*>(event); }

  double elapsedTime(void* start, void* end, c10::DeviceIndex) const override {
    TORCH_CHECK_VALUE(start && end, "Both events must be recorded before calculating elapsed time.");
    return as_event(start).milliseconds_until(as_event(end));
  }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, GuardImpl);

}  // namespace
}  // namespace npu
