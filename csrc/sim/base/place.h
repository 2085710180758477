// Where in the program something happened.
#pragma once

#include <cstdint>
#include <string>

namespace npusim {

// Any of these may be empty.
struct Place {
  std::string line = {};      // the innermost that is not a library's: "train.py:12"
  std::string origin = {};    // the innermost outside torch and the client, which may be a library's
  std::string function = {};  // the one that `origin` is in
  std::string node = {};      // in a backward pass: "MulBackward0", with the forward line if that is known

  int pass = -1;             // autograd's number for the backward pass, if there is one
  uint64_t node_number = 0;  // and for the node in it

  // torch or the client runs the user's code on placeholders, to warm it up or to learn shapes, and drops the results.
  bool is_rehearsal = false;

  // To follow a name: ", at train.py:12, in MulBackward0".
  std::string site() const { return (line.empty() ? "" : ", at " + line) + (node.empty() ? "" : ", in " + node); }

  // To stand alone. A thread of autograd's has no line.
  const std::string& location() const { return line.empty() ? node : line; }
};

// This thread's. It takes no GIL, since the client may hold locks for which the GIL's owner is waiting. host/ has it.
Place user_place();

inline std::string user_site() {
  return user_place().site();
}

inline std::string user_location() {
  return user_place().location();
}

}  // namespace npusim
