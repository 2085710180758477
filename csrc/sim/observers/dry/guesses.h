// The places where a made-up value may have steered the program.
#pragma once

#include <string>

namespace npusim::dry {

constexpr const char* kReadAStandIn = "the host read a stand-in for an unknown value";

void note_guess(const char* what, const std::string& location);

}  // namespace npusim::dry
