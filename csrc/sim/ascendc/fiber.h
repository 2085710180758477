// Runs a block's code on a stack of its own, so that it can wait for another block, and can crash without the process.
//
// Note [Who stops a fiber]
// While a Supervision lives, a fault on its thread ends the running fiber, and a timer of processor time stops it now
// and then. The timer's handler switches stacks only from the kernel's own code, which holds no lock. Elsewhere it
// leaves a request, which the kernel's next call obeys.
#pragma once

#include <signal.h>
#include <ucontext.h>

#include <exception>
#include <functional>

namespace npusim::ascendc {

// Address space, which costs nothing until it is touched.
class Pages {
 public:
  explicit Pages(size_t size);
  Pages(const Pages&) = delete;
  ~Pages();

  char* const bytes;
  const size_t size;
};

class Fiber {
 public:
  enum class Stop { kEnded, kPaused, kTick, kCrashed };

  struct Crash {
    int signal;
    const void* address;
    bool is_overflow;  // of the stack
  };

  Fiber();

  // Whatever it was running is abandoned.
  void start(std::function<void()> body);

  // Runs it until it stops. Throws what the body threw.
  Stop resume();

  // From within.
  void stop(Stop why);

  volatile sig_atomic_t owes_a_tick = false;
  volatile sig_atomic_t has_divided_by_zero = false;
  Crash crash{};

 private:
  friend class Supervision;

  static void enter();

  Pages stack_;
  ucontext_t own_, caller_;
  std::function<void()> body_;
  std::exception_ptr thrown_;
  volatile Stop stop_ = Stop::kEnded;
};

class Supervision {
 public:
  static constexpr double kTickSeconds = 0.1;

  // `code` is any address in the kernel's code.
  explicit Supervision(const void* code);
  Supervision(const Supervision&) = delete;
  ~Supervision();

  // Whether the user has pressed Ctrl-C since it began.
  bool was_interrupted() const;

 private:
  static void on_fault(int signal, siginfo_t* info, void* context);

  const unsigned interrupts_;
};

}  // namespace npusim::ascendc
