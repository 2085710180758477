// What npu_tools/_file_guard.py has set up for this run. The library is loaded through a link in the run's folder.
#pragma once

#include <ctime>

#include "file_guard/path.h"

#define GUARD_EXPORT extern "C" __attribute__((visibility("default")))

namespace file_guard {

// The longest rule that covers a path decides, and the later of two that are as long.
enum class Rule : char {
  kGuarded = 'g',
  kBytecode = 'b',  // guarded, but for Python's __pycache__
  kCache = 'c',     // the program may add to it, but what was there is guarded
  kFlat = 'l',      // what is directly in it is free, and the rest is guarded
  kFree = 'f',
};

struct Run {
  Path library;
  Path folder;
  Path written;  // has what the program wrote, under its whole path
  Path removed;  // has an empty file for each path that it removed
  timespec start;
};

const Run& run();

// Never gives kFlat.
Rule rule_for(std::string_view path);

// Whether this thread is writing one of the run's own outputs.
bool is_lifted();

// Says why on the standard error, and gives the error with which the call fails.
long refuse(std::string_view path, std::string_view why);

// The words of this thread's latest refusal, if that is what the error stands for, or else null.
const char* explain(int error);

}  // namespace file_guard
