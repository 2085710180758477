#include "runtime/interrupt.h"

#include <atomic>
#include <exception>
#include <utility>

namespace npu {
namespace {

std::atomic<void (*)()> g_check{nullptr};
thread_local std::exception_ptr t_interrupt;

}  // namespace

void set_interrupt_check(void (*check)()) {
  g_check = check;
}

void check_interrupt() {
  if (const auto check = g_check.load()) check();
}

bool poll_interrupt() noexcept {
  try {
    check_interrupt();
    return false;
  } catch (const std::exception&) {
    t_interrupt = std::current_exception();
    return true;
  }
}

void rethrow_interrupt() {
  if (t_interrupt) std::rethrow_exception(std::exchange(t_interrupt, nullptr));
}

}  // namespace npu
