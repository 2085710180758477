// npu_backend._C. The public, documented forms of these functions are in npu_backend/npu/.
#include <pybind11/chrono.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

#include <thread>

#include "ascend/loader.h"
#include "distributed/backend.h"
#include "ops/core/fallback.h"
#include "ops/core/fallback_observer.h"
#include "runtime/allocator.h"
#include "runtime/device.h"
#include "runtime/event.h"
#include "runtime/generator.h"
#include "runtime/stream.h"

namespace {

// Turns c10's errors and warnings into Python's.
template <class Function>
void define(py::module& module, const char* name, Function function) {
  module.def(name, torch::wrap_pybind_function(std::move(function)));
}

template <class Function>
void define_blocking(py::module& module, const char* name, Function function) {
  module.def(name, torch::wrap_pybind_function_no_gil(std::move(function)));
}

// Python handles signals only on its main thread, and other threads must not ask for the lock while it exits.
void raise_pending_signals() {
  if (getpid() != gettid() || !Py_IsInitialized()) return;
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() == 0) return;
  python_error error;
  error.persist();
  throw error;
}

void observe_fallbacks(const py::object& observer) {
  static py::object& current = *new py::object();
  current = observer;
  const auto notify = [](const std::string& op) {
    const py::gil_scoped_acquire gil;
    if (!current.is_none()) current(op);
  };
  npu::set_fallback_observer(observer.is_none() ? nullptr : +notify);
}

py::list describe_segments() {
  using namespace py::literals;
  py::list segments;
  for (const auto& segment : npu::memory_segments()) {
    py::list blocks;
    size_t address = segment.address;
    for (const auto& block : segment.blocks) {
      const char* state = block.allocated ? "active_allocated" : block.active ? "active_pending_free" : "inactive";
      blocks.append(py::dict("address"_a = address, "size"_a = block.size, "requested_size"_a = block.requested_size,
                             "state"_a = state, "frames"_a = py::list()));
      address += block.size;
    }
    segments.append(py::dict("device"_a = +segment.device, "address"_a = segment.address,
                             "total_size"_a = segment.total_size, "allocated_size"_a = segment.allocated_size,
                             "active_size"_a = segment.active_size, "requested_size"_a = segment.requested_size,
                             "stream"_a = reinterpret_cast<size_t>(segment.stream),
                             "segment_type"_a = segment.is_large ? "large" : "small",
                             "segment_pool_id"_a = py::make_tuple(0, 0), "blocks"_a = blocks));
  }
  return segments;
}

}  // namespace

PYBIND11_MODULE(_C, module) {
  using c10::DeviceIndex;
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
  define(module, "is_in_bad_fork", [] { return npu::is_in_bad_fork(); });

  define(module, "device_count", [] { return +npu::device_count(); });
  define(module, "current_device", [] { return +npu::current_device(); });
  define(module, "exchange_device", [](DeviceIndex device) { return +npu::exchange_device(device); });
  define(module, "check_device", [](DeviceIndex device) { return +npu::resolve(device); });
  define(module, "device_name", [] { return npu::device_name(); });
  define(module, "can_access_peer",
         [](DeviceIndex device, DeviceIndex peer) { return npu::can_access_peer(device, peer); });
  define_blocking(module, "synchronize", [](DeviceIndex device) { npu::synchronize_device(device); });

  define(module, "current_stream", [](DeviceIndex device) { return npu::current_stream(device).id(); });
  define(module, "exchange_stream", [](c10::Stream stream) { return npu::exchange_stream(stream).id(); });
  define(module, "native_handle",
         [](c10::Stream stream) { return reinterpret_cast<uintptr_t>(npu::native_handle(stream)); });

  define(module, "memory_segments", describe_segments);
  define(module, "memory_fraction", [](DeviceIndex device) { return npu::memory_fraction(device); });
  define(module, "set_memory_fraction",
         [](double fraction, DeviceIndex device) { npu::set_memory_fraction(fraction, device); });

  define(module, "default_generator", [](DeviceIndex device) { return npu::default_generator(device); });
  define(module, "seed_all_devices", [](uint64_t seed) { npu::seed_all_devices(seed); });

  module.def("create_hccl_backend", npu::create_hccl_backend);

  define(module, "fallback_counts", [] { return npu::fallback_counts(); });
  define(module, "observe_fallbacks", observe_fallbacks);
  define(module, "reset_fallback_counts", [] { npu::reset_fallback_counts(); });
}
