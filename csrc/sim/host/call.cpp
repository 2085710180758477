// Calls into Python, and its lock.
#include <c10/util/Exception.h>
#include <c10/util/ScopeExit.h>
#include <unistd.h>

#include <atomic>

#include "sim/base/host.h"
#include "sim/host/python.h"

namespace npusim {
namespace {

constexpr const char* kCallbacksModule = "npu_tools._simulator.callbacks";

std::atomic<const npusimCallbacks*> g_callbacks{nullptr};
std::atomic<bool> g_streams_run_python{false};

auto hold_gil() {
  return c10::make_scope_exit([state = SIM_PYTHON(PyGILState_Ensure)()] { SIM_PYTHON(PyGILState_Release)(state); });
}

void import_callbacks() {
  const auto gil = hold_gil();
  PyObject* module = SIM_PYTHON(PyImport_ImportModule)(kCallbacksModule);
  if (!module) SIM_PYTHON(PyErr_Print)();
  SIM_PYTHON(Py_DecRef)(module);
  TORCH_CHECK(module, "importing ", kCallbacksModule, " failed; its traceback is above");
  TORCH_CHECK(g_callbacks, kCallbacksModule, " serves another copy of the simulator");
}

// The client will raise an error of its own for the failed wait. The handler's exception follows it.
void raise_later() {
  struct Raised {
    PyObject *type, *value, *traceback;
  };
  const auto raise = [](void* pointer) {
    const std::unique_ptr<Raised> raised(static_cast<Raised*>(pointer));
    SIM_PYTHON(PyErr_Restore)(raised->type, raised->value, raised->traceback);
    if (is_main_program_running()) return -1;
    SIM_PYTHON(PyErr_Clear)();
    return 0;
  };
  auto* raised = new Raised();
  SIM_PYTHON(PyErr_Fetch)(&raised->type, &raised->value, &raised->traceback);
  if (SIM_PYTHON(Py_AddPendingCall)(raise, raised) != 0) delete raised;
}

}  // namespace

const npusimCallbacks& callbacks() {
  TORCH_CHECK(is_python_running(), "the simulator needs Python in the process for this");
  if (!g_callbacks) import_callbacks();
  return *g_callbacks;
}

void expect_python_on_streams() {
  g_streams_run_python = true;
}

void expect_no_interrupt() {
  if (!g_streams_run_python || gettid() != getpid() || !is_python_running()) return;
  const auto gil = hold_gil();
  if (SIM_PYTHON(PyErr_CheckSignals)() == 0) return;
  raise_later();
  throw Error(ACL_ERROR_INTERNAL_ERROR, "a signal interrupted the wait");
}

GilLent::GilLent() {
  if (g_streams_run_python && is_python_running() && SIM_PYTHON(PyGILState_Check)())
    thread_state_ = SIM_PYTHON(PyEval_SaveThread)();
}

GilLent::~GilLent() {
  if (thread_state_) SIM_PYTHON(PyEval_RestoreThread)(static_cast<PyThreadState*>(thread_state_));
}

}  // namespace npusim

void npusimSetCallbacks(const npusimCallbacks* callbacks) {
  npusim::g_callbacks = callbacks;
}
