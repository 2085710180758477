// Finds the simulator's calls in the process, so that what is built need not link it.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace npusim::host {

// Null unless the process has loaded that library, and it has the symbol.
inline void* find_loaded(const char* library, const char* symbol) {
  void* const handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  return handle ? dlsym(handle, symbol) : nullptr;
}

template <class Function>
Function* from_runtime(const char* symbol) {
  void* const function = find_loaded("libascendcl.so", symbol);
  if (!function) {
    throw std::runtime_error(std::string("this was built for npu_backend's simulator, and no runtime with ") + symbol +
                             " is loaded");
  }
  return reinterpret_cast<Function*>(function);
}

}  // namespace npusim::host

#define NPUSIM_RUNTIME(Function, symbol)                                           \
  [] {                                                                             \
    static auto* const function = ::npusim::host::from_runtime<Function>(#symbol); \
    return function;                                                               \
  }()
