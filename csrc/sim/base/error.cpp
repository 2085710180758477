#include "sim/base/error.h"

#include <c10/util/Exception.h>

#include <atomic>
#include <cstdio>

namespace npusim {
namespace {

// Plain arrays, because a client may ask for the message while its thread is being torn down.
constexpr size_t kMessageBytes = 4096;
thread_local char t_recent[kMessageBytes];
thread_local char t_returned[kMessageBytes];
thread_local int t_recent_status;

std::atomic<void (*)(const char*, const Error&)> g_failure_listener{nullptr};

}  // namespace

Error current_error(int status) {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const c10::Error& error) {
    return {status, error.what_without_backtrace()};
  } catch (const std::exception& error) {
    return {status, error.what()};
  } catch (...) {
    return {status, "unknown exception"};
  }
}

int report(const char* call, const Error& error) {
  if (const auto listener = g_failure_listener.load()) listener(call, error);
  std::snprintf(t_recent, kMessageBytes, "%s: %s", call, error.what());
  t_recent_status = error.status;
  return error.status;
}

const char* take_recent_message() {
  std::copy(std::begin(t_recent), std::end(t_recent), t_returned);
  t_recent[0] = '\0';
  return t_returned[0] ? t_returned : nullptr;
}

void repeat_unread_failure(std::string_view call) {
  const std::string_view message = t_recent;
  if (message.substr(0, message.find(':')) == call) throw Error(t_recent_status, std::string(message));
}

void listen_to_failures(void (*listener)(const char* call, const Error& error)) {
  g_failure_listener = listener;
}

}  // namespace npusim
