// The simulated machine, as the environment describes it.
#pragma once

#include <cstddef>
#include <vector>

namespace npusim {

constexpr int kMaxDevices = 64;

// Only start.cpp and the observers look at these. The other parts offer settings, which an observer may change.
struct Modes {
  bool checked = false;
  bool finds_nan = false;
  bool dry = false;
  bool dry_downloads = false;  // the host may copy what a dry run has made up, however large
  bool alone = false;          // in a dry run, this process stands for all ranks
};

struct Config {
  int devices = 0;      // those that ASCEND_RT_VISIBLE_DEVICES leaves visible
  size_t capacity = 0;  // bytes on each
  size_t usable = 0;    // those that the card's own runtime leaves to the program
  Modes modes;
  std::vector<int> cards;        // the machine's own number for each visible device
  bool has_dropped_ids = false;  // ASCEND_RT_VISIBLE_DEVICES names a card that the machine lacks
};

// The sizes are the chip's, or 0 if no source gives them. Throws an Error that names the variable and what it
// accepts.
Config read_config(size_t total_mib, size_t usable_mib);

}  // namespace npusim
