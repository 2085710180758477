// Giving up a wait, as on Ctrl-C.
//
// Note [Waits can be interrupted]
// A collective may never finish, and every wait behind it would then be endless. So each wait asks now and then whether
// to give up. Python answers by taking its lock and running signal handlers, so a wait must hold no lock that a Python
// thread may want.
#pragma once

#pragma GCC visibility push(default)
namespace npu {

// `check` throws to give up the wait.
void set_interrupt_check(void (*check)());
void check_interrupt();

// The same for a wait inside the runtime, through which nothing can be thrown. After the first has returned true, the
// runtime's call fails, and the second throws what the check threw.
bool poll_interrupt() noexcept;
void rethrow_interrupt();

}  // namespace npu
#pragma GCC visibility pop
