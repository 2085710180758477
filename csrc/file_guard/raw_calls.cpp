// Note [Raw system calls]
// Some code reaches the kernel past the wrappers: the C library's own, and Rust's, with which safetensors renames a
// file. So a seccomp filter turns each call that would change a file into SIGSYS, whose handler makes it as a wrapper
// would. Children inherit the filter. One that is linked statically has no handler, so its writes fail. Where the
// kernel has no seccomp, the wrappers are all there is.
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstddef>

#include "file_guard/calls.h"
#include "file_guard/run.h"
#include "file_guard/wrapper.h"

namespace file_guard {

WRAPPER(int, sigaction, (int number, const struct sigaction* action, struct sigaction* before)) {
  return ORIGINAL(sigaction)(number, number == SIGSYS ? nullptr : action, before);
}

WRAPPER(sighandler_t, signal, (int number, sighandler_t handler)) {
  return number == SIGSYS ? SIG_DFL : ORIGINAL(signal)(number, handler);
}

// The kernel ends a thread that is sent SIGSYS while it blocks it.
WRAPPER(int, pthread_sigmask, (int how, const sigset_t* signals, sigset_t* before)) {
  sigset_t others;
  if (signals) {
    others = *signals;
    sigdelset(&others, SIGSYS);
  }
  return ORIGINAL(pthread_sigmask)(how, signals ? &others : nullptr, before);
}

WRAPPER(int, sigprocmask, (int how, const sigset_t* signals, sigset_t* before)) {
  return as_result(-wrapped_pthread_sigmask(how, signals, before));
}

namespace {

constexpr int kFromSeccomp = 1;  // as a signal's code

// Their arguments are beyond a filter's reach, or they are newer than this file. Their callers know older ways.
// They are io_uring_setup, openat2, fchmodat2, setxattrat and removexattrat, on every architecture.
constexpr int kAbsentCalls[] = {425, 437, 452, 463, 466};

#if defined(__x86_64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;

void answer(long number, mcontext_t& state) {
  greg_t* const registers = state.gregs;
  registers[REG_RAX] = perform_call(number, registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
                                    registers[REG_R10], registers[REG_R8]);
}
#elif defined(__aarch64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;

void answer(long number, mcontext_t& state) {
  state.regs[0] = perform_call(number, state.regs[0], state.regs[1], state.regs[2], state.regs[3], state.regs[4]);
}
#else
#error "the file guard knows the registers of x86-64 and AArch64"
#endif

void on_trap(int, siginfo_t* cause, void* context) {
  if (cause->si_code == kFromSeccomp) answer(cause->si_syscall, static_cast<ucontext_t*>(context)->uc_mcontext);
}

class Filter {
 public:
  Filter() {
    load(offsetof(seccomp_data, arch));
    unless_equal(kArchitecture, SECCOMP_RET_ALLOW);
    for (const int number : kAbsentCalls) {
      begin_case(number, 1);
      give(SECCOMP_RET_ERRNO | ENOSYS);
    }
    for (const int number : changing_calls()) {
      begin_case(number, kStopLength);
      stop();
    }
    stop_if_it_writes(SYS_openat, 2);
#ifdef SYS_open
    stop_if_it_writes(SYS_open, 1);
#endif
    begin_case(SYS_getppid, 4);  // see is_inherited()
    load(argument(5));
    unless_equal(kPassword, SECCOMP_RET_ALLOW);
    give(SECCOMP_RET_ERRNO | EEXIST);
    give(SECCOMP_RET_ALLOW);
  }

  static bool is_inherited() { return tell_kernel(SYS_getppid) == -EEXIST; }

  void install() {
    const sock_fprog program{size_, code_};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
      ask_kernel(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program);
  }

 private:
  static constexpr uint8_t kStopLength = 7;

  static uint32_t argument(int index) { return offsetof(seccomp_data, args) + 8 * index; }

  void add(uint16_t code, uint32_t value, uint8_t if_true = 0, uint8_t if_false = 0) {
    code_[size_++] = {code, if_true, if_false, value};
  }
  void load(uint32_t offset) { add(BPF_LD | BPF_W | BPF_ABS, offset); }
  void give(uint32_t action) { add(BPF_RET | BPF_K, action); }

  void unless_equal(uint32_t value, uint32_t action) {
    add(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0);
    give(action);
  }

  void begin_case(int number, uint8_t length) {
    load(offsetof(seccomp_data, nr));
    add(BPF_JMP | BPF_JEQ | BPF_K, number, 0, length);
  }

  // Code in the lowest 4 GiB that makes its own calls is a static program's, which an error serves better than a
  // signal.
  void stop() {
    load(argument(5));
    add(BPF_JMP | BPF_JEQ | BPF_K, kPassword, 0, 1);
    give(SECCOMP_RET_ALLOW);
    load(offsetof(seccomp_data, instruction_pointer) + 4);
    unless_equal(0, SECCOMP_RET_TRAP);
    give(SECCOMP_RET_ERRNO | EROFS);
  }

  void stop_if_it_writes(int number, int flags) {
    begin_case(number, 3 + kStopLength);
    load(argument(flags));
    add(BPF_JMP | BPF_JSET | BPF_K, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC, 1, 0);
    give(SECCOMP_RET_ALLOW);
    stop();
  }

  sock_filter code_[512];
  uint16_t size_ = 0;
};

__attribute__((constructor)) void start() {
  run();
  struct sigaction action = {};
  action.sa_sigaction = on_trap;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  ORIGINAL(sigaction)(SIGSYS, &action, nullptr);
  sigset_t ours;
  sigemptyset(&ours);
  sigaddset(&ours, SIGSYS);
  ORIGINAL(pthread_sigmask)(SIG_UNBLOCK, &ours, nullptr);
  if (!Filter::is_inherited()) Filter().install();
}

}  // namespace
}  // namespace file_guard
