// NPU_SIM_TRACE: one JSON object per C call.
#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "sim/base/json.h"

namespace npusim::trace {

extern std::atomic<int> g_sinks;

inline bool enabled() {
  return g_sinks.load(std::memory_order_relaxed) != 0;
}

// Starts the trace that NPU_SIM_TRACE names, once. Throws if the file cannot be written.
void start_from_environment();

// Adds a field to the call that this thread is in. `value` is JSON.
void field(std::string_view key, std::string_view value);

void write(const char* call, int status);

}  // namespace npusim::trace
