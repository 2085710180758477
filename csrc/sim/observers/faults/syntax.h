// How a fault is written.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace npusim::faults {

enum class Kind { kAllocation, kOperator, kKernel, kCollective, kDelay, kDevice };

// KIND[=VALUE][@NTH][*TIMES]
struct Fault {
  Kind kind = Kind::kAllocation;
  std::string subject;  // an operator's name, or a device's index
  double seconds = 0;
  uint64_t nth = 1;
  uint64_t times = UINT64_MAX;
};

// Throws an Error that names `source` and what it accepts.
std::vector<Fault> parse(std::string_view list, const char* source);

}  // namespace npusim::faults
