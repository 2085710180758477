// The simulated machine, as the environment describes it.
#pragma once

#include <cstddef>

#include "sim/runtime/faults.h"

namespace npusim {

constexpr int kMaxDevices = 64;

struct Config {
  int devices = 0;      // those that ASCEND_RT_VISIBLE_DEVICES leaves visible
  size_t capacity = 0;  // bytes on each
  bool checked = false;
  std::vector<faults::Fault> faults;
};

// Throws an Error that names the variable and what it accepts.
Config read_config();

}  // namespace npusim
