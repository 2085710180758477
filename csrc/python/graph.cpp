// Graphs, and the allocator's private pools.
#include "runtime/graph.h"

#include <thread>

#include "python/bindings.h"
#include "runtime/allocator.h"
#include "runtime/event.h"
#include "runtime/stream.h"

namespace npu::python {

void define_graphs(py::module& module) {
  using c10::DeviceIndex, c10::MempoolId_t, c10::Stream, torch::wrap_pybind_function_no_gil;
  py::class_<Graph>(module, "Graph")
      .def(py::init<>())
      .def("capture_begin", wrap_pybind_function_no_gil([](Graph& graph, MempoolId_t pool, int mode) {
             graph.capture_begin(pool, static_cast<aclmdlRICaptureMode>(mode));
           }))
      .def("capture_end", wrap_pybind_function_no_gil(&Graph::capture_end))
      .def("replay", wrap_pybind_function_no_gil(&Graph::replay))
      .def("reset", wrap_pybind_function_no_gil(&Graph::reset))
      .def("pool", wrap_pybind_function_no_gil([](Graph& graph) { return graph.pool(); }))
      .def("debug_dump", wrap_pybind_function_no_gil([](Graph& graph, std::string path) { graph.debug_dump(path); }));
  define(module, "is_capturing", [] { return is_running() && capture_of(current_stream()); });

  py::class_<ExternalEvent>(module, "ExternalEvent")
      .def(py::init<>())
      .def("record", wrap_pybind_function_no_gil(&ExternalEvent::record))
      .def("wait", wrap_pybind_function_no_gil(&ExternalEvent::block))
      .def("reset", wrap_pybind_function_no_gil(&ExternalEvent::reset));
  define(module, "begin_task_group", [](Stream stream) { begin_task_group(stream); });
  define(module, "end_task_group", [](Stream stream) { return reinterpret_cast<uintptr_t>(end_task_group(stream)); });
  define(module, "begin_task_update",
         [](Stream stream, uintptr_t group) { begin_task_update(stream, reinterpret_cast<aclrtTaskGrp>(group)); });
  define_blocking(module, "end_task_update", [](Stream stream) { end_task_update(stream); });

  define(module, "new_pool_id", [](bool by_user) { return new_pool_id(by_user); });
  define(module, "retain_pool", [](DeviceIndex device, MempoolId_t pool) { retain_pool(device, pool); });
  define(module, "release_pool", [](DeviceIndex device, MempoolId_t pool) { release_pool(device, pool); });
  define(module, "pool_users", [](DeviceIndex device, MempoolId_t pool) { return pool_users(device, pool); });
  define(module, "route_this_thread", [](DeviceIndex device, MempoolId_t pool, py::handle owner) {
    const auto is_this_thread = [thread = std::this_thread::get_id()](Stream) {
      return std::this_thread::get_id() == thread;
    };
    begin_routing(device, {pool, owner.ptr(), /*is_capture=*/false, is_this_thread});
  });
  define(module, "end_routing", [](DeviceIndex device, py::handle owner) { end_routing(device, owner.ptr()); });
}

}  // namespace npu::python
