// Fault injection: NPU_SIM_FAULT, and npu_tools.sim.
#pragma once

#include <atomic>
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

// Returns a token for npusimRemoveFault.
int add(const Fault& fault);

extern std::atomic<int> g_armed;

inline bool armed() {
  return g_armed.load(std::memory_order_relaxed) != 0;
}

// Counts one occasion for the faults of this kind and subject, and says whether one of them strikes.
bool strikes(Kind kind, std::string_view subject = {});

// The same for delays. Returns the seconds to wait.
double delay();

// Throws if the device is lost.
void check_device(int device);

}  // namespace npusim::faults
