// What the simulator needs of Python, if the process has one. host/ has the definitions.
#pragma once

#include <string>

#include "sim/base/place.h"

namespace npusim {

bool has_python_frames();

// Has Python's main thread call `message` between two bytecodes, and raise it as a RuntimeError, unless the main
// program has ended by then. False if there is no Python to do so.
bool raise_in_main_thread(std::string (*message)());

// Calls npu_tools.<module>.<function>(argument), which returns a string. This takes the GIL, so hold no lock.
std::string call_python(const char* module, const char* function, const std::string& argument = "");

// Says that streams may run Python from now on, as they do for Triton kernels.
void expect_python_on_streams();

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
