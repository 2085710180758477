// Python's functions are looked up, so that the library still loads without Python.
#pragma once

#include <Python.h>
#include <dlfcn.h>

#define SIM_PYTHON(name)                                                                      \
  ([] {                                                                                       \
    static const auto symbol = reinterpret_cast<decltype(&name)>(dlsym(RTLD_DEFAULT, #name)); \
    return symbol;                                                                            \
  }())

namespace npusim {

inline bool is_python_running() {
  return SIM_PYTHON(Py_IsInitialized) && SIM_PYTHON(Py_IsInitialized)();
}

// For Python's main thread. Once the program has ended, Python prints an exception and leaves the exit status at 0.
bool is_main_program_running();

}  // namespace npusim
