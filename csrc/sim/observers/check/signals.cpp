// These faults are synchronous, and come from code that works on a tensor's elements and so holds none of libc's locks.
// That is why the handlers may lock and allocate.
#include "sim/observers/check/signals.h"

#include <signal.h>
#include <ucontext.h>

#include "sim/base/error.h"
#include "sim/base/host.h"
#include "sim/observers/check/mode.h"
#include "sim/observers/check/pinned.h"
#include "sim/observers/check/report.h"
#include "sim/runtime/page_move.h"

namespace npusim::check {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

// The handlers that ours has replaced, oldest first. One of them may pass the signal back to ours, as Python's
// faulthandler does, and it then goes to the next older.
class Chain {
 public:
  void step_in_front(int signal, Handler handler) {
    const std::lock_guard held(mutex_);
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_sigaction == handler) return;
    previous_[std::min(count_.load(), previous_.size() - 1)] = action;
    count_ = std::min(count_ + 1, previous_.size());
    action = {};
    action.sa_sigaction = handler;
    // Python's faulthandler has a small alternate stack, for overflows. Ours fits it, and must not hide them.
    action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
    sigaction(signal, &action, nullptr);
  }

  void pass_on(int signal, siginfo_t* info, void* context) {
    thread_local size_t depth = 0;
    const struct sigaction next = depth < count_ ? previous_[count_ - 1 - depth] : (struct sigaction){};
    if (next.sa_handler == SIG_DFL || next.sa_handler == SIG_IGN) return die(signal);
    ++depth;
    if (next.sa_flags & SA_SIGINFO) {
      next.sa_sigaction(signal, info, context);
    } else {
      next.sa_handler(signal);
    }
    --depth;
  }

  static void die(int signal) {
    ::signal(signal, SIG_DFL);
    raise(signal);
  }

 private:
  std::mutex mutex_;
  std::array<struct sigaction, 8> previous_{};
  std::atomic<size_t> count_{0};
};

Chain g_faults, g_traps;

// A handler in front of ours passes a fault on with raise(), which has no address. The context still has the last one.
const void* fault_address(const siginfo_t& info, [[maybe_unused]] const ucontext_t& context) {
  if (info.si_code > 0) return info.si_addr;
#if defined(__x86_64__)
  return reinterpret_cast<void*>(context.uc_mcontext.gregs[REG_CR2]);
#elif defined(__aarch64__)
  return reinterpret_cast<void*>(context.uc_mcontext.fault_address);
#else
  return nullptr;
#endif
}

bool is_surely_read([[maybe_unused]] const ucontext_t& context) {
#if defined(__x86_64__)
  constexpr greg_t kWriteBit = 2;
  return !(context.uc_mcontext.gregs[REG_ERR] & kWriteBit);
#else
  return false;
#endif
}

// Only x86-64 lets a program step itself. Elsewhere an opened page stays open until its copies next change.
void trap_after_one_instruction([[maybe_unused]] ucontext_t& context, [[maybe_unused]] bool on) {
#if defined(__x86_64__)
  constexpr greg_t kTrapFlag = 0x100;
  greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
  flags = on ? flags | kTrapFlag : flags & ~kTrapFlag;
#endif
}

void on_fault(int signal, siginfo_t* info, void* raw_context) {
  if (info->si_code == SEGV_ACCERR && waited_for_pages()) return;
  auto& context = *static_cast<ucontext_t*>(raw_context);
  const void* address = fault_address(*info, context);
  if (enabled() && info->si_code == SEGV_ACCERR && open_pinned_page(address, is_surely_read(context))) {
    return trap_after_one_instruction(context, true);
  }
  if (!is_device_address(address)) return g_faults.pass_on(signal, info, raw_context);

  // ATen's threads may all fault at once. One that knows the user's line should be the one to speak.
  if (!has_python_frames()) usleep(100'000);
  static std::atomic_flag has_spoken;
  while (has_spoken.test_and_set()) pause();
  const Place place = user_place();
  const Error error = fatal_bug(
      {.kind = "device pointer",
       .summary = "host code dereferenced device memory",
       .details = {c10::str("address ", address, place.site())},
       .fix = "only device work may use what data_ptr() gives for an npu tensor. Copy the tensor with .cpu() first.",
       .place = place});
  print_last_words(error.what());
  Chain::die(signal);
}

void on_trap(int signal, siginfo_t* info, void* context) {
  if (!close_pinned_pages()) return g_traps.pass_on(signal, info, context);
  trap_after_one_instruction(*static_cast<ucontext_t*>(context), false);
}

}  // namespace

void install_signal_handlers() {
  g_faults.step_in_front(SIGSEGV, on_fault);
  if (enabled()) g_traps.step_in_front(SIGTRAP, on_trap);
}

}  // namespace npusim::check
