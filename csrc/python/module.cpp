// npu_backend._C. The public, documented forms of these functions are in npu_backend/npu/.
#include <pybind11/chrono.h>

#include "ascend/loader.h"
#include "distributed/backend.h"
#include "ops/fallback.h"
#include "ops/vendor/names.h"
#include "ops/wheel_results.h"
#include "python/bindings.h"
#include "runtime/device.h"
#include "runtime/generator.h"
#include "runtime/interrupt.h"
#include "runtime/stream.h"

namespace {

// Python handles signals only on its main thread, and other threads must not ask for the lock while it exits.
void raise_pending_signals() {
  if (getpid() != gettid() || !Py_IsInitialized()) return;
  const py::gil_scoped_acquire gil;
  // Some of PyTorch's bindings keep the lock while they wait, and another thread may be the one to end the wait.
  static_cast<void>(py::gil_scoped_release());
  if (PyErr_CheckSignals() == 0) return;
  python_error error;
  error.persist();
  throw error;
}

// See npu_backend/_exit.py.
void park_killed_threads() {
  static const std::terminate_handler previous = std::set_terminate([] {
    while (getpid() != gettid() && !Py_IsInitialized() && !std::current_exception()) pause();
    previous();
  });
}

}  // namespace

PYBIND11_MODULE(_C, module) {
  using c10::DeviceIndex;
  using namespace npu::python;
  npu::set_interrupt_check(raise_pending_signals);

  define(module, "runtime", [] {
    const ascend::Runtime runtime = ascend::runtime();
    return std::tuple(runtime.name, runtime.reason, runtime.root.string());
  });
  define(module, "start", [] {
    npu::fallback_policy();
    npu::start();
  });
  define(module, "is_running", [] { return npu::is_running(); });
  define(module, "park_killed_threads", park_killed_threads);
  define(module, "is_in_bad_fork", [] { return npu::is_in_bad_fork(); });

  define(module, "device_count", [] { return +npu::device_count(); });
  define(module, "current_device", [] { return +npu::current_device(); });
  define(module, "exchange_device", [](DeviceIndex device) { return +npu::exchange_device(device); });
  define(module, "check_device", [](DeviceIndex device) { return +npu::resolve(device); });
  define(module, "device_name", [] { return npu::device_name(); });
  define(module, "soc_name", [] { return npu::soc_name(); });
  define(module, "core_counts", [](DeviceIndex device) { return npu::core_counts(device); });
  define(module, "can_access_peer",
         [](DeviceIndex device, DeviceIndex peer) { return npu::can_access_peer(device, peer); });
  define_blocking(module, "synchronize", [](DeviceIndex device) { npu::synchronize_device(device); });

  define(module, "current_stream", [](DeviceIndex device) { return npu::current_stream(device).id(); });
  define(module, "exchange_stream", [](c10::Stream stream) { return npu::exchange_stream(stream).id(); });
  define(module, "native_handle",
         [](c10::Stream stream) { return reinterpret_cast<uintptr_t>(npu::native_handle(stream)); });

  define_memory(module);
  define_graphs(module);
  define_sharing(module);

  define(module, "default_generator", [](DeviceIndex device) { return npu::default_generator(device); });
  define(module, "seed_all_devices", [](uint64_t seed) { npu::seed_all_devices(seed); });

  module.def("hccl_communicator_name", npu::hccl_communicator_name, py::call_guard<py::gil_scoped_release>());
  module.def("create_hccl_backend", npu::create_hccl_backend);

  define(module, "follow_torch_npu",
         [](const std::vector<std::string>& exceptions, bool is_chip_named, bool may_raise) {
           npu::follow_torch_npu(exceptions, is_chip_named, may_raise);
         });
  define(module, "keep_pytorch_results", [](bool keeps) { return npu::keep_pytorch_results(keeps); });

  define(module, "fused_operators", [] { return npu::fused_operators(); });

  define(module, "fallback_counts", [] { return npu::fallback_counts(); });
  define(module, "reset_fallback_counts", [] { npu::reset_fallback_counts(); });
}
