// What reports need of Python, if the process has one. None of it takes the GIL, since the client may hold locks
// for which the GIL's owner is waiting.
#pragma once

#include <string>

namespace npusim {

// ", at train.py:12" for this thread's innermost line that is not a library's, and ", in MulBackward0" in backward,
// with the forward line if that was asked for too.
std::string user_site();

// The same to stand alone: "train.py:12", or on a thread of autograd's, which has no line, "MulBackward0".
std::string user_location();

bool has_python_frames();

// Has Python's main thread call `message` between two bytecodes, and raise it as a RuntimeError, unless the main
// program has ended by then. False if there is no Python to do so.
bool raise_in_main_thread(std::string (*message)());

}  // namespace npusim
