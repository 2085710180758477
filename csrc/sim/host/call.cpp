#include "sim/base/host.h"

#include <c10/util/ScopeExit.h>
#include <dlfcn.h>

#include <atomic>

#include "sim/base/error.h"

namespace npusim {
namespace {

std::atomic<bool> g_streams_run_python{false};

template <class Signature>
Signature* python_function(const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  TORCH_CHECK(function, "the simulator needs Python in the process for this");
  return reinterpret_cast<Signature*>(function);
}

}  // namespace

std::string call_python(const char* module_name, const char* function, const std::string& argument) {
  TORCH_CHECK(python_function<int()>("Py_IsInitialized")(), "Python is not running in this process");
  const int gil = python_function<int()>("PyGILState_Ensure")();
  const auto release = c10::make_scope_exit([&] { python_function<void(int)>("PyGILState_Release")(gil); });
  using Object = std::unique_ptr<void, void (*)(void*)>;
  const auto drop = python_function<void(void*)>("Py_DecRef");
  const auto call = python_function<void*(void*, const char*, const char*, ...)>("PyObject_CallMethod");

  const std::string name = c10::str("npu_tools.", module_name);
  const Object module(python_function<void*(const char*)>("PyImport_ImportModule")(name.c_str()), drop);
  const Object result(module ? call(module.get(), function, "s", argument.c_str()) : nullptr, drop);
  if (!result) python_function<void()>("PyErr_Print")();
  TORCH_CHECK(result, name, " failed; its traceback is above");
  return python_function<const char*(void*)>("PyUnicode_AsUTF8")(result.get());
}

void expect_python_on_streams() {
  g_streams_run_python = true;
}

GilLent::GilLent() {
  if (g_streams_run_python && python_function<int()>("Py_IsInitialized")() &&
      python_function<int()>("PyGILState_Check")())
    thread_state_ = python_function<void*()>("PyEval_SaveThread")();
}

GilLent::~GilLent() {
  if (thread_state_) python_function<void(void*)>("PyEval_RestoreThread")(thread_state_);
}

}  // namespace npusim
