#include "runtime/stream.h"

#include <array>
#include <atomic>
#include <bitset>
#include <mutex>

#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/interrupt.h"
#include "runtime/simulator_hooks.h"
#include "runtime/stream_handles.h"

namespace npu {
namespace {

constexpr c10::StreamId kPoolSize = 32;
constexpr c10::StreamId kMaxStreams = 512;
constexpr int32_t kInterruptMilliseconds = 100;
constexpr int32_t kExitMilliseconds = 5000;

struct DeviceStreams {
  std::mutex mutex;
  std::array<std::atomic<aclrtStream>, kMaxStreams> handles{};
  std::atomic<uint32_t> pool_turn{0};
  std::bitset<kMaxStreams> reserved;
};

std::array<DeviceStreams, kMaxDevices> g_streams;
thread_local std::array<c10::StreamId, kMaxDevices> t_streams{};

c10::Stream make_stream(c10::DeviceIndex device, c10::StreamId id) {
  return c10::Stream(c10::Stream::UNSAFE, c10::Device(kNPU, device), id);
}

[[noreturn]] C10_NOINLINE void throw_foreign(c10::Stream stream) {
  TORCH_CHECK(stream.device_type() == kNPU, "expected an npu stream, but got one of ", stream.device());
  TORCH_CHECK(false, "there is no npu stream with id ", stream.id());
}

c10::DeviceIndex device_of(c10::Stream stream) {
  if (stream.device_type() != kNPU || stream.id() < 0 || stream.id() >= kMaxStreams) throw_foreign(stream);
  return resolve(stream.device_index());
}

C10_NOINLINE aclrtStream create_handle(c10::DeviceIndex device, c10::StreamId id) {
  std::atomic<aclrtStream>& slot = g_streams[device].handles[id];
  std::lock_guard lock(g_streams[device].mutex);
  if (!slot) {
    aclrtStream handle = nullptr;
    NPU_CALL(aclrtCreateStreamWithConfig, &handle, 0, ACL_STREAM_FAST_LAUNCH | ACL_STREAM_FAST_SYNC);
    NPU_CALL_OR_WARN(aclrtSetStreamFailureMode, handle, ACL_STOP_ON_FAILURE);
    if (const auto hook = simulator_hooks().name_stream) {
      hook(handle, c10::str("npu:", +device, " stream ", id).c_str());
    }
    slot = handle;
  }
  return slot;
}

}  // namespace

c10::Stream default_stream(c10::DeviceIndex device) {
  return make_stream(resolve(device), 0);
}

c10::Stream current_stream(c10::DeviceIndex device) {
  device = resolve(device);
  return make_stream(device, t_streams[device]);
}

c10::Stream exchange_stream(c10::Stream stream) {
  const c10::DeviceIndex device = device_of(stream);
  return make_stream(device, std::exchange(t_streams[device], stream.id()));
}

c10::Stream stream_from_pool(c10::DeviceIndex device) {
  device = resolve(device);
  return make_stream(device, 1 + g_streams[device].pool_turn++ % kPoolSize);
}

c10::Stream reserve_stream(c10::DeviceIndex device) {
  device = resolve(device);
  DeviceStreams& streams = g_streams[device];
  std::lock_guard lock(streams.mutex);
  c10::StreamId id = kPoolSize + 1;
  while (id < kMaxStreams && streams.reserved[id]) ++id;
  TORCH_CHECK(id < kMaxStreams, "npu:", +device, " has no stream left; destroy process groups that are not in use");
  streams.reserved[id] = true;
  return make_stream(device, id);
}

void release_stream(c10::Stream stream) {
  DeviceStreams& streams = g_streams[stream.device_index()];
  std::lock_guard lock(streams.mutex);
  streams.reserved[stream.id()] = false;
}

aclrtStream native_handle(c10::Stream stream) {
  const c10::DeviceIndex device = device_of(stream);
  bind(device);
  const aclrtStream handle = g_streams[device].handles[stream.id()];
  return handle ? handle : create_handle(device, stream.id());
}

std::optional<c10::Stream> stream_with_handle(c10::DeviceIndex device, aclrtStream handle) {
  const auto& handles = g_streams[device].handles;
  const auto found = std::find(handles.begin(), handles.end(), handle);
  if (!handle || found == handles.end()) return std::nullopt;
  return make_stream(device, found - handles.begin());
}

bool query(c10::Stream stream) {
  aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY;
  NPU_CALL(aclrtStreamQuery, native_handle(stream), &status);
  return status == ACL_STREAM_STATUS_COMPLETE;
}

void synchronize(c10::Stream stream) {
  const auto wait = ASCEND_FUNCTION(aclrtSynchronizeStreamWithTimeout);
  aclError status = wait(native_handle(stream), kInterruptMilliseconds);
  while (status == ACL_ERROR_RT_STREAM_SYNC_TIMEOUT) {
    ASCEND_FUNCTION(aclGetRecentErrMsg)();  // a slice running out explains no later failure
    check_interrupt();
    status = wait(native_handle(stream), kInterruptMilliseconds);
  }
  check(status, "aclrtSynchronizeStreamWithTimeout");
}

void synchronize_streams(c10::DeviceIndex device) {
  for (c10::StreamId id = 0; id < kMaxStreams; ++id) {
    if (g_streams[device].handles[id]) synchronize(make_stream(device, id));
  }
}

void destroy_streams(c10::DeviceIndex device) noexcept {
  NPU_CALL_OR_WARN(aclrtSetDevice, device);
  for (aclrtStream handle : g_streams[device].handles) {
    if (!handle) continue;
    NPU_CALL_OR_WARN(aclrtSynchronizeStreamWithTimeout, handle, kExitMilliseconds);
    NPU_CALL_OR_WARN(aclrtDestroyStreamForce, handle);
  }
}

}  // namespace npu
