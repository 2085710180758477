#include "runtime/device.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "ascend/ipc.h"
#include "ascend/options.h"
#include "runtime/error.h"
#include "runtime/simulator_hooks.h"
#include "runtime/stream.h"

namespace npu {
namespace {

thread_local c10::DeviceIndex t_current = 0;
thread_local c10::DeviceIndex t_bound = -1;

std::array<std::atomic<bool>, kMaxDevices> g_used{};

[[noreturn]] C10_NOINLINE void throw_out_of_range(c10::DeviceIndex device) {
  const char* visible = std::getenv("ASCEND_RT_VISIBLE_DEVICES");
  const bool lists_more = visible && std::ranges::count(std::string_view(visible), ',') >= device_count() && *visible;
  const std::string cause = lists_more ? c10::str(". ASCEND_RT_VISIBLE_DEVICES is '", visible,
                                                  "', but the runtime drops an id that is past the last card")
                                       : "";
  TORCH_CHECK(false, "npu device index ", +device, " is out of range: there ", device_count() == 1 ? "is " : "are ",
              +device_count(), device_count() == 1 ? " device" : " devices", cause);
}

C10_NOINLINE void rebind(c10::DeviceIndex device) {
  device = resolve(device);
  if (device == t_bound) return;
  NPU_CALL(aclrtSetDevice, device);
  t_bound = device;
  // Overflow has to give infinity rather than saturate, or loss scaling cannot see it.
  if (!g_used[device].exchange(true)) NPU_CALL_OR_WARN(aclrtSetDeviceSatMode, ACL_RT_OVERFLOW_MODE_INFNAN);
}

}  // namespace

c10::DeviceIndex current_device() noexcept {
  return t_current;
}

c10::DeviceIndex exchange_device(c10::DeviceIndex device) {
  return device == t_current ? device : std::exchange(t_current, resolve(device));
}

void restore_device(c10::DeviceIndex device) noexcept {
  if (device >= 0) t_current = device;
}

c10::DeviceIndex resolve(c10::DeviceIndex device) {
  start();
  if (device == -1) device = t_current;
  if (device < 0 || device >= device_count()) throw_out_of_range(device);
  return device;
}

void bind(c10::DeviceIndex device) {
  if (device < 0 || device != t_bound || !is_running()) rebind(device);
}

bool is_used(c10::DeviceIndex device) noexcept {
  return device >= 0 && device < kMaxDevices && g_used[device];
}

void synchronize_device(c10::DeviceIndex device) {
  device = resolve(device);
  synchronize_streams(device);
  bind(device);
  NPU_CALL(aclrtSynchronizeDevice);
}

std::string soc_name() {
  const char* name = ASCEND_FUNCTION(aclrtGetSocName)();
  return name ? name : "";
}

std::string device_name() {
  const auto simulated = simulator_hooks().device_name;
  const char* name = simulated ? simulated() : ASCEND_FUNCTION(aclrtGetSocName)();
  return name ? name : "unknown";
}

std::pair<int64_t, int64_t> core_counts(c10::DeviceIndex device) {
  device = resolve(device);
  int64_t cube = 0, vector = 0;
  NPU_CALL(aclGetDeviceCapability, device, ACL_DEVICE_INFO_AI_CORE_NUM, &cube);
  NPU_CALL(aclGetDeviceCapability, device, ACL_DEVICE_INFO_VECTOR_CORE_NUM, &vector);
  return {cube, vector};
}

std::string device_uuid(c10::DeviceIndex device) {
  device = resolve(device);
  const auto get = reinterpret_cast<decltype(&aclrtDeviceGetUuid)>(ascend::find_runtime_symbol("aclrtDeviceGetUuid"));
  aclrtUuid uuid{};
  if (get && get(device, &uuid) == ACL_SUCCESS) return {uuid.bytes, sizeof(uuid)};
  ASCEND_FUNCTION(aclGetRecentErrMsg)();  // handled here, so it explains no later failure
  return {};
}

MemoryInfo memory_info(c10::DeviceIndex device) {
  bind(device);
  MemoryInfo info;
  NPU_CALL(aclrtGetMemInfo, ACL_HBM_MEM, &info.free, &info.total);
  return info;
}

bool can_access_peer(c10::DeviceIndex device, c10::DeviceIndex peer) {
  int32_t result = 0;
  if (resolve(device) != resolve(peer)) NPU_CALL(aclrtDeviceCanAccessPeer, &result, resolve(device), resolve(peer));
  return result != 0;
}

void enable_peer_access(c10::DeviceIndex device, c10::DeviceIndex peer) {
  static std::mutex mutex;
  static bool tried[kMaxDevices][kMaxDevices];
  std::lock_guard lock(mutex);
  if (std::exchange(tried[device][peer], true) || !can_access_peer(device, peer)) return;
  bind(device);
  NPU_CALL_OR_WARN(aclrtDeviceEnablePeerAccess, peer, 0);
}

}  // namespace npu
