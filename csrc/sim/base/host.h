// What the simulator needs of Python, if the process has one. host/ has the definitions.
#pragma once

#include <string>

#include "ascend/npusim.h"
#include "sim/base/error.h"
#include "sim/base/place.h"

namespace npusim {

bool has_python_frames();

// Whether this thread is in what runs once the program is over: Python's exit handlers, or those of C after them.
bool is_in_exit_handler();

// Has Python's main thread call `message` between two bytecodes, and raise it as a RuntimeError, unless the main
// program has ended by then. False if there is no Python to do so.
bool raise_in_main_thread(std::string (*message)());

// The first use imports the module that registers them.
const npusimCallbacks& callbacks();

// Gives the callback's answer, or throws its problem with `status`. This takes the GIL, so hold no lock.
template <class... Parameters, class... Arguments>
int call_back(int status, int (*npusimCallbacks::*callback)(char*, Parameters...), Arguments... arguments) {
  char problem[NPUSIM_PROBLEM_BYTES] = "";
  const int answer = (callbacks().*callback)(problem, arguments...);
  if (answer < 0) throw Error(status, problem);
  return answer;
}

// Says that streams may run Python from now on, as they do for Triton kernels.
void expect_python_on_streams();

// For a wait with no limit, now and then, with no lock held. If a stream may run Python, what is waited for may never
// end. So this runs Python's signal handlers, and throws if one raises, as that for Ctrl-C does.
void expect_no_interrupt();

// For a wait on device work, taken before any lock. A client may wait with the GIL held, as torch_npu's empty_cache()
// does, since a card needs none. If a stream may run Python, this lets go of the GIL while it lives.
class GilLent {
 public:
  GilLent();
  GilLent(const GilLent&) = delete;
  ~GilLent();

 private:
  void* thread_state_ = nullptr;
};

}  // namespace npusim
