// NPU_SIM_TRACE: one JSON object per C call.
#pragma once

#include <atomic>
#include <string>
#include <string_view>

namespace npusim::trace {

extern std::atomic<int> g_sinks;

inline bool enabled() {
  return g_sinks.load(std::memory_order_relaxed) != 0;
}

// Starts the trace that NPU_SIM_TRACE names, once. Throws if the file cannot be written.
void start_from_environment();

// Adds a field to the call that this thread is in. `json` is a complete JSON value.
void field(std::string_view key, std::string_view json);

void write(const char* call, int status);

std::string quote(std::string_view text);

}  // namespace npusim::trace
