// How the simulator fails: with an exception inside, and a status and a message outside.
#pragma once

#include <c10/util/StringUtil.h>

#include <stdexcept>
#include <vector>

#include "ascend/acl.h"

#define SIM_EXPORT extern "C" __attribute__((visibility("default")))

#define SIM_CHECK(condition, status, ...)                         \
  do {                                                            \
    if (!(condition)) ::npusim::throw_error(status, __VA_ARGS__); \
  } while (false)

#define SIM_CHECK_POINTER(pointer) SIM_CHECK(pointer, ACL_ERROR_INVALID_PARAM, "'" #pointer "' is null")

namespace npusim {

struct Error : std::runtime_error {
  Error(int status, const std::string& message) : std::runtime_error(message), status(status) {}
  int status;
};

// Note [Failures are out of line]
// A function that builds a message saves registers and reserves stack on every call, and is too large to be inlined. So
// a function of its own builds the message.
template <class... Words>
[[noreturn, gnu::cold, gnu::noinline]] void throw_error(int status, const Words&... words) {
  throw Error(status, c10::str(words...));
}

// The exception being handled. One that is not an Error, such as ATen's, takes `status`.
Error current_error(int status);

// Keeps the message for this thread's aclGetRecentErrMsg, and returns the status.
int report(const char* call, const Error& error);

// That message, or null. Reading clears it, so that an old one never explains a later failure.
const char* take_recent_message();

// Throws the latest failure again, if it was of `call` and this thread has not read its message.
void repeat_unread_failure(std::string_view call);

// Has `listener` told of each failure that report() is given, on the thread that met it.
void listen_to_failures(void (*listener)(const char* call, const Error& error));

}  // namespace npusim
