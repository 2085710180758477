// Defines a function that takes the place of the C library's.
#pragma once

#include <dlfcn.h>

#include <cerrno>

// The name in C++ is another, so that it does not matter how the library's headers declare the function.
#define WRAPPER(result, name, parameters)                                             \
  __attribute__((visibility("default"))) result wrapped_##name parameters asm(#name); \
  result wrapped_##name parameters

// A second name for a wrapper, such as the one for large files.
#define ALSO(other, name) \
  __attribute__((visibility("default"), alias(#name))) decltype(wrapped_##name) wrapped_##other asm(#other)

// The function whose place a wrapper has taken.
#define ORIGINAL(name)                                         \
  ([] {                                                        \
    static void* const found = dlsym(RTLD_NEXT, #name);        \
    return reinterpret_cast<decltype(&wrapped_##name)>(found); \
  }())

namespace file_guard {

// From the kernel's way to fail to the library's.
inline long as_result(long result) {
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace file_guard
