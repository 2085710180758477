#include "runtime/lifetime.h"

#include <ATen/Parallel.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/stream.h"

namespace npu {
namespace {

enum class State { kNew, kRunning, kStopped, kForked };

std::atomic<State> g_state{State::kNew};
c10::DeviceIndex g_device_count = 0;
bool g_owns_runtime = false;
const pid_t g_loading_process = getpid();

// Asked for up front, so that an unusable toolkit is named at start-up and never from a destructor.
constexpr const char* kRequiredSymbols[] = {"aclInit",
                                            "aclFinalize",
                                            "aclGetRecentErrMsg",
                                            "aclrtSetDevice",
                                            "aclrtResetDevice",
                                            "aclrtSynchronizeDevice",
                                            "aclrtMalloc",
                                            "aclrtFree",
                                            "aclrtFreeHost",
                                            "aclrtMemcpy",
                                            "aclrtMemcpyAsync",
                                            "aclrtCreateStreamWithConfig",
                                            "aclrtDestroyStreamForce",
                                            "aclrtSynchronizeStreamWithTimeout",
                                            "aclrtCreateEventExWithFlag",
                                            "aclrtRecordEvent",
                                            "aclrtQueryEventStatus",
                                            "aclrtDestroyEvent",
                                            "aclCreateTensor",
                                            "aclDestroyTensor"};

C10_NOINLINE c10::DeviceIndex count_devices() {
  ascend::require_symbol("aclGetRecentErrMsg");
  uint32_t count = 0;
  NPU_CALL(aclrtGetDeviceCount, &count);
  return static_cast<c10::DeviceIndex>(std::min<uint32_t>(count, kMaxDevices));
}

// Tensors, events and streams may outlive this. Their destructors see that the runtime has stopped.
void stop() {
  if (!is_running()) return;
  for (c10::DeviceIndex device = 0; device < g_device_count; ++device) {
    if (is_used(device)) destroy_streams(device);
  }
  g_state = State::kStopped;
  if (!g_owns_runtime) return;
  for (c10::DeviceIndex device = 0; device < g_device_count; ++device) {
    if (is_used(device)) NPU_CALL_OR_WARN(aclrtResetDevice, device);
  }
  NPU_CALL_OR_WARN(aclFinalize);
}

C10_NOINLINE void start_once() {
  TORCH_CHECK(g_state != State::kForked,
              "Cannot re-initialize NPU in forked subprocess: the parent had already used a device. To use npu with "
              "multiprocessing, use the 'spawn' start method");
  TORCH_CHECK(g_state != State::kStopped, "the npu runtime has stopped, because the process is exiting");
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  if (g_state != State::kNew) return;
  for (const char* name : kRequiredSymbols) ascend::require_symbol(name);
  const aclError status = ASCEND_FUNCTION(aclInit)(nullptr);
  // Whoever initialised the runtime first finalises it.
  if (status != ACL_ERROR_REPEAT_INITIALIZE) check(status, "aclInit");
  g_owns_runtime |= status == ACL_SUCCESS;
  g_device_count = count_devices();
  pthread_atfork(nullptr, nullptr, [] { g_state = State::kForked; });
  std::atexit(stop);
  // After a fork, torch replaces its thread pool at the next use, with no lock. Autograd's threads, one for each
  // device, would all do so at once.
  if (getpid() != g_loading_process) at::init_num_threads();
  g_state = State::kRunning;
}

}  // namespace

c10::DeviceIndex device_count() {
  return g_state == State::kNew ? count_devices() : g_device_count;
}

void start() {
  if (g_state != State::kRunning) start_once();
}

bool is_running() noexcept {
  return g_state == State::kRunning;
}

bool is_in_bad_fork() noexcept {
  return g_state == State::kForked;
}

}  // namespace npu
