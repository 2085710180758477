#pragma once

#include <atomic>
#include <thread>

namespace npusim {

// For sections of a few instructions. One small operator takes some twenty of them, and with std::mutex they were a
// tenth of its time.
class SpinLock {
 public:
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) wait();
  }

  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::cold, gnu::noinline]] void wait() {
    while (held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }

  std::atomic<bool> held_{false};
};

}  // namespace npusim
