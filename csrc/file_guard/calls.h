// The system calls that change files, by their numbers.
#pragma once

#include <span>

#include "file_guard/kernel.h"

namespace file_guard {

// But for those that open, which may also be harmless.
std::span<const int> changing_calls();

long perform_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0);

template <class... Arguments>
long perform(long number, Arguments... arguments) {
  return perform_call(number, word(arguments)...);
}

}  // namespace file_guard
