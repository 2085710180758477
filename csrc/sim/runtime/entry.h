// The frame of every C entry point: exceptions become a status and a message, and the call is traced.
#pragma once

#include <c10/util/StringUtil.h>

#include <stdexcept>

#include "ascend/acl.h"
#include "sim/runtime/trace.h"

#define SIM_EXPORT extern "C" __attribute__((visibility("default")))

#define SIM_CHECK(condition, status, ...)                     \
  do {                                                        \
    if (!(condition)) [[unlikely]]                            \
      throw ::npusim::Error(status, ::c10::str(__VA_ARGS__)); \
  } while (false)

#define SIM_CHECK_POINTER(pointer) SIM_CHECK(pointer, ACL_ERROR_INVALID_PARAM, "'" #pointer "' is null")

namespace npusim {

struct Error : std::runtime_error {
  Error(int status, const std::string& message) : std::runtime_error(message), status(status) {}
  int status;
};

// The exception being handled. One that is not an Error, such as ATen's, takes `status`.
Error current_error(int status);

// Keeps the message for this thread's aclGetRecentErrMsg, and returns the status.
int report(const char* call, const Error& error);

template <class Body>
int entry(const char* call, Body&& body) noexcept {
  int status = ACL_SUCCESS;
  try {
    body();
  } catch (...) {
    status = report(call, current_error(ACL_ERROR_INTERNAL_ERROR));
  }
  if (trace::enabled()) trace::write(call, status);
  return status;
}

// Note [The simulator's state is never destroyed]
// Clients call in from their own static destructors and from threads that outlive main(), so every global here is
// allocated once and left to the operating system.
template <class T>
T& global() {
  static T& instance = *new T();
  return instance;
}

}  // namespace npusim
