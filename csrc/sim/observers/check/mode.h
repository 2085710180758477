// Checked mode's switch and lock.
#pragma once

#include <atomic>
#include <mutex>

#include "sim/base/global.h"

namespace npusim::check {

// Set once, by aclInit.
inline std::atomic<bool> g_enabled{false};

inline bool enabled() {
  return g_enabled.load(std::memory_order_relaxed);
}

// One lock covers all clocks, histories and page protections. Nothing waits for a stream while it is held.
inline std::mutex& mutex() {
  struct Shared : std::mutex {};
  return global<Shared>();
}

inline std::unique_lock<std::mutex> lock() {
  return std::unique_lock(mutex());
}

}  // namespace npusim::check
