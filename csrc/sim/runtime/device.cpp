#include "sim/runtime/device.h"

#include <algorithm>
#include <array>

#include "sim/base/findings.h"
#include "sim/base/handles.h"
#include "sim/chips/selection.h"

namespace npusim {
namespace {

enum class Phase { kNew, kRunning, kFinalized };

struct Machine {
  std::mutex mutex;
  std::atomic<Phase> phase{Phase::kNew};
  Config config;
  std::optional<int> default_device;
  std::array<aclrtContext, kMaxDevices> default_contexts{};
  std::array<std::atomic<uint64_t>, kMaxDevices> peers{};
  HandleTable<int, HandleKind::kContext> contexts;
  // Counts destroyed contexts, so that a thread checks its own only after one has gone.
  std::atomic<uint64_t> epoch{0};
};

struct Binding {
  aclrtContext context = nullptr;
  int device = -1;
  uint64_t epoch = 0;
};

thread_local Binding t_binding;

Config config_for_chip() {
  const chips::Soc& soc = *chips::read_selection().soc;
  return read_config(soc.memory_mib, soc.usable_mib);
}

bool bind(aclrtContext context) {
  auto& machine = global<Machine>();
  const uint64_t epoch = machine.epoch;
  return machine.contexts.visit(context, [&](int device) { t_binding = {context, device, epoch}; });
}

aclrtContext create_context(int device) {
  return global<Machine>().contexts.create([&](int& slot) { slot = device; });
}

bool destroy_context(aclrtContext context) {
  const bool destroyed = global<Machine>().contexts.destroy(context, [](int) {});
  ++global<Machine>().epoch;
  return destroyed;
}

void set_device(int device) {
  auto& machine = global<Machine>();
  std::lock_guard lock(machine.mutex);
  SIM_CHECK(machine.phase != Phase::kFinalized, ACL_ERROR_UNINITIALIZE, "aclFinalize has been called");
  check_device(device);
  aclrtContext& context = machine.default_contexts[device];
  if (!context) context = create_context(device);
  bind(context);
}

[[gnu::cold]] void use_default_device() {
  const auto& machine = global<Machine>();
  SIM_CHECK(machine.phase == Phase::kRunning && machine.default_device, ACL_ERROR_RT_CONTEXT_NULL,
            "this thread has no device: call aclrtSetDevice first");
  set_device(*machine.default_device);
}

uint64_t peer_bit(int peer) {
  check_device(peer);
  SIM_CHECK(peer != current_device(), ACL_ERROR_RT_INVALID_DEVICEID, "device ", peer, " cannot be its own peer");
  return uint64_t{1} << peer;
}

}  // namespace

void start_machine(std::optional<int> default_device, c10::function_ref<void(const Config&)> prepare) {
  auto& machine = global<Machine>();
  std::lock_guard lock(machine.mutex);
  SIM_CHECK(machine.phase == Phase::kNew, ACL_ERROR_REPEAT_INITIALIZE, "it may be called once in a process");
  machine.config = config_for_chip();
  machine.default_device = default_device;
  prepare(machine.config);
  machine.phase = Phase::kRunning;
}

void stop_machine() {
  config();
  SIM_CHECK(global<Machine>().phase.exchange(Phase::kFinalized) == Phase::kRunning, ACL_ERROR_REPEAT_FINALIZE,
            "it may be called once in a process");
}

void reset_device(int device) {
  check_device(device);
  auto& machine = global<Machine>();
  std::lock_guard lock(machine.mutex);
  destroy_context(std::exchange(machine.default_contexts[device], nullptr));
  machine.peers[device] = 0;
}

const Config& config() {
  auto& machine = global<Machine>();
  SIM_CHECK(machine.phase != Phase::kNew, ACL_ERROR_UNINITIALIZE, "aclInit has not been called");
  return machine.config;
}

void check_device(int device) {
  SIM_CHECK(
      device >= 0 && device < config().devices, ACL_ERROR_RT_INVALID_DEVICEID, "there is no device ", device, "; ",
      config().devices, " are visible",
      config().has_dropped_ids ? ". An id in ASCEND_RT_VISIBLE_DEVICES is past the last card, and is dropped" : "");
}

int current_device() {
  if (t_binding.epoch != global<Machine>().epoch && !bind(t_binding.context)) t_binding = {};
  if (!t_binding.context) use_default_device();
  return t_binding.device;
}

bool can_access(int device, int owner) {
  return device == owner || (global<Machine>().peers[device] >> owner & 1);
}

}  // namespace npusim

using namespace npusim;

const char* aclrtGetSocName() {
  entry(__func__, [] {});
  return chips::selection().soc->name;
}

SIM_EXPORT const char* npusimGetDeviceName() {
  thread_local std::string name;
  name = c10::str(chips::selection().soc->name, " (simulated)");
  return name.c_str();
}

// Works before aclInit and starts nothing, so that a process may count devices and then fork.
aclError aclrtGetDeviceCount(uint32_t* count) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(count);
    *count = global<Machine>().phase == Phase::kNew ? config_for_chip().devices : config().devices;
  });
}

aclError aclrtSetDevice(int32_t device) {
  return entry(__func__, [&] { set_device(device); });
}

aclError aclrtGetDevice(int32_t* device) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(device);
    *device = current_device();
  });
}

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
  return entry(__func__, [&] {
    current_device();
    SIM_CHECK(mode == ACL_RT_OVERFLOW_MODE_INFNAN, ACL_ERROR_INVALID_PARAM,
              note_gap("only the inf/NaN mode is simulated"));
  });
}

aclError aclrtDeviceCanAccessPeer(int32_t* result, int32_t device, int32_t peer) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(result);
    check_device(device);
    check_device(peer);
    *result = device != peer;
  });
}

aclError aclrtDeviceEnablePeerAccess(int32_t peer, uint32_t flags) {
  return entry(__func__, [&] {
    SIM_CHECK(flags == 0, ACL_ERROR_INVALID_PARAM, "flags must be 0");
    global<Machine>().peers[current_device()] |= peer_bit(peer);
  });
}

aclError aclrtDeviceDisablePeerAccess(int32_t peer) {
  return entry(__func__, [&] { global<Machine>().peers[current_device()] &= ~peer_bit(peer); });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(context);
    check_device(device);
    *context = create_context(device);
    bind(*context);
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return entry(__func__, [&] {
    auto& machine = global<Machine>();
    std::lock_guard lock(machine.mutex);
    SIM_CHECK(!context || std::ranges::count(machine.default_contexts, context) == 0, ACL_ERROR_RT_PARAM_INVALID,
              "a device's default context is destroyed by aclrtResetDevice");
    SIM_CHECK(destroy_context(context), ACL_ERROR_RT_INVALID_HANDLE, context, " is not a live context");
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return entry(__func__,
               [&] { SIM_CHECK(bind(context), ACL_ERROR_RT_INVALID_HANDLE, context, " is not a live context"); });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(context);
    current_device();
    *context = t_binding.context;
  });
}

SIM_EXPORT aclError aclrtGetPrimaryCtxState(int32_t device, uint32_t*, int32_t* active) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(active);
    auto& machine = global<Machine>();
    std::lock_guard lock(machine.mutex);
    *active = device >= 0 && device < kMaxDevices && machine.default_contexts[device];
  });
}
