#include "sim/ascendc/fiber.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "sim/base/error.h"
#include "sim/runtime/page_move.h"

namespace npusim::ascendc {
namespace {

constexpr size_t kStackBytes = size_t{1} << 20;
constexpr size_t kGuardBytes = size_t{64} << 10;
constexpr size_t kHandlerStackBytes = size_t{256} << 10;
constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGINT};

struct Code {
  uintptr_t begin = 0, end = 0;
};

thread_local Fiber* t_fiber = nullptr;
thread_local Code t_code;

std::mutex g_handlers_mutex;
int g_supervisions = 0;
std::array<struct sigaction, NSIG> g_previous{};
std::atomic<unsigned> g_interrupts{0};

int tick_signal() {
  return SIGRTMAX - 3;
}

char* map_pages(size_t size) {
  void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  SIM_CHECK(bytes != MAP_FAILED, ACL_ERROR_RT_MEMORY_ALLOCATION, "the host cannot map ", size, " bytes");
  return static_cast<char*>(bytes);
}

// The segment that holds the address.
Code code_around(const void* address) {
  Code code{reinterpret_cast<uintptr_t>(address), 0};
  const auto search = [](dl_phdr_info* object, size_t, void* data) {
    Code& wanted = *static_cast<Code*>(data);
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const uintptr_t begin = object->dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || wanted.begin - begin >= segment.p_memsz) continue;
      wanted = {begin, begin + segment.p_memsz};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(search, &code);
  return code;
}

uintptr_t instruction_of([[maybe_unused]] const ucontext_t& context) {
#if defined(__x86_64__)
  return context.uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
  return context.uc_mcontext.pc;
#else
  return 0;
#endif
}

// A shipped kernel divides by zero and goes on. x86 traps instead, so this steps over the instruction, and gives what
// AArch64 does: a quotient of 0, and the dividend as the remainder.
bool skip_division([[maybe_unused]] ucontext_t& context) {
#if defined(__x86_64__)
  greg_t* const registers = context.uc_mcontext.gregs;
  const auto* at = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
  while (*at == 0x66 || *at == 0x64 || (*at & 0xF0) == 0x40) ++at;  // the prefixes for 16 bits, FS and REX
  const uint8_t opcode = *at++;
  if (opcode != 0xF6 && opcode != 0xF7) return false;

  // The ModRM byte says whether a SIB byte follows, and how long a displacement.
  const uint8_t modrm = *at++;
  const uint8_t mode = modrm >> 6;
  uint8_t base = modrm & 7;
  if (mode != 3 && base == 4) base = *at++ & 7;
  if (mode == 1) at += 1;
  if (mode == 2 || (mode == 0 && base == 5)) at += 4;
  registers[REG_RIP] = reinterpret_cast<greg_t>(at);
  if (opcode == 0xF6) {
    registers[REG_RAX] = (registers[REG_RAX] & 0xFF) << 8;
  } else {
    registers[REG_RDX] = std::exchange(registers[REG_RAX], 0);
  }
  return true;
#else
  return false;
#endif
}

void pass_on(int signal, siginfo_t* info, void* context) {
  const struct sigaction& previous = g_previous[signal];
  if (previous.sa_handler == SIG_IGN && signal == SIGINT) return;
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
    ::signal(signal, SIG_DFL);
    raise(signal);
  } else if (previous.sa_flags & SA_SIGINFO) {
    previous.sa_sigaction(signal, info, context);
  } else {
    previous.sa_handler(signal);
  }
}

void on_tick(int, siginfo_t*, void* context) {
  Fiber* const fiber = t_fiber;
  if (!fiber) return;
  const uintptr_t instruction = instruction_of(*static_cast<ucontext_t*>(context));
  fiber->owes_a_tick = true;
  if (instruction < t_code.begin || instruction >= t_code.end) return;
  const int error = errno;
  fiber->stop(Fiber::Stop::kTick);
  errno = error;
}

// What a thread needs to be supervised. A forked child inherits no timer.
class ThreadKit {
 public:
  ThreadKit() {
    stack_t stack{};
    sigaltstack(nullptr, &stack);
    if (!(stack.ss_flags & SS_DISABLE)) return;
    stack = {.ss_sp = handler_stack_.emplace(kHandlerStackBytes).bytes, .ss_flags = 0, .ss_size = kHandlerStackBytes};
    sigaltstack(&stack, nullptr);
  }

  ~ThreadKit() {
    if (owner_ == getpid()) timer_delete(timer_);
    stack_t stack{};
    sigaltstack(nullptr, &stack);
    if (!handler_stack_ || stack.ss_sp != handler_stack_->bytes) return;
    stack.ss_flags = SS_DISABLE;
    sigaltstack(&stack, nullptr);
  }

  // Zero stops it.
  void tick_every(double seconds) {
    if (owner_ != getpid() && !make_timer()) return;
    const timespec period{0, static_cast<long>(seconds * 1e9)};
    const itimerspec setting{period, period};
    timer_settime(timer_, 0, &setting, nullptr);
  }

 private:
  bool make_timer() {
    struct sigaction action{};
    action.sa_sigaction = on_tick;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(tick_signal(), &action, nullptr);
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = tick_signal();
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer_) != 0) return false;
    owner_ = getpid();
    return true;
  }

  std::optional<Pages> handler_stack_;
  timer_t timer_{};
  pid_t owner_ = 0;
};

ThreadKit& thread_kit() {
  thread_local ThreadKit kit;
  return kit;
}

}  // namespace

Pages::Pages(size_t size) : bytes(map_pages(size)), size(size) {}

Pages::~Pages() {
  munmap(bytes, size);
}

Fiber::Fiber() : stack_(kGuardBytes + kStackBytes) {
  mprotect(stack_.bytes, kGuardBytes, PROT_NONE);
}

void Fiber::start(std::function<void()> body) {
  body_ = std::move(body);
  has_divided_by_zero = false;
  getcontext(&own_);
  own_.uc_stack.ss_sp = stack_.bytes;
  own_.uc_stack.ss_size = stack_.size;
  own_.uc_link = &caller_;
  makecontext(&own_, enter, 0);
}

void Fiber::enter() {
  Fiber& fiber = *t_fiber;
  try {
    fiber.body_();
  } catch (...) {
    fiber.thrown_ = std::current_exception();
  }
  fiber.stop_ = Stop::kEnded;
}

Fiber::Stop Fiber::resume() {
  t_fiber = this;
  swapcontext(&caller_, &own_);
  t_fiber = nullptr;
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
  return stop_;
}

void Fiber::stop(Stop why) {
  if (why == Stop::kTick) owes_a_tick = false;
  stop_ = why;
  swapcontext(&own_, &caller_);
}

void Supervision::on_fault(int signal, siginfo_t* info, void* context) {
  if (signal == SIGINT && g_previous[SIGINT].sa_handler != SIG_IGN) ++g_interrupts;
  const bool is_from_outside = signal == SIGINT || (info->si_code <= 0 && info->si_pid != getpid());
  Fiber* const fiber = is_from_outside ? nullptr : t_fiber;
  if (!fiber) return pass_on(signal, info, context);
  if (signal == SIGSEGV && info->si_code == SEGV_ACCERR && waited_for_pages()) return;
  if (signal == SIGFPE && skip_division(*static_cast<ucontext_t*>(context))) {
    fiber->has_divided_by_zero = true;
    return;
  }
  const auto depth = static_cast<size_t>(static_cast<const char*>(info->si_addr) - fiber->stack_.bytes);
  fiber->crash = {signal, info->si_addr, signal == SIGSEGV && depth < kGuardBytes};
  fiber->stop_ = Fiber::Stop::kCrashed;
  setcontext(&fiber->caller_);
}

Supervision::Supervision(const void* code) : interrupts_(g_interrupts) {
  t_code = code_around(code);
  thread_kit().tick_every(kTickSeconds);
  const std::lock_guard lock(g_handlers_mutex);
  if (g_supervisions++) return;
  for (const int signal : kSignals) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_sigaction != on_fault) g_previous[signal] = action;
    action = {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
    sigaction(signal, &action, nullptr);
  }
}

Supervision::~Supervision() {
  thread_kit().tick_every(0);
  const std::lock_guard lock(g_handlers_mutex);
  if (--g_supervisions) return;
  for (const int signal : kSignals) {
    struct sigaction present{};
    sigaction(signal, nullptr, &present);
    if (present.sa_sigaction == on_fault) sigaction(signal, &g_previous[signal], nullptr);
  }
}

bool Supervision::was_interrupted() const {
  return g_interrupts != interrupts_;
}

}  // namespace npusim::ascendc
