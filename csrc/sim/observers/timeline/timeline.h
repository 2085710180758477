// How much memory each kind of thing held, at evenly spaced ticks of a clock that has no known end.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

namespace npusim::timeline {

class Timeline {
 public:
  // Something was held from tick `born` until, and without, tick `died`.
  void add(const std::string& kind, size_t size, uint64_t born, uint64_t died);

  // {"kind": [bytes, ...]}, up to tick `now`.
  std::string json(uint64_t now) const;

 private:
  static constexpr size_t kSamples = 512;

  size_t first_sample_from(uint64_t tick) const { return (tick + stride_ - 1) / stride_; }
  void drop_every_other_sample();

  uint64_t stride_ = 1;
  std::map<std::string, std::array<int64_t, kSamples + 1>> changes_;  // from one sample to the next
};

// If NPU_SIM_TIMELINE is 1, starts an observer that follows what each device has reserved and allocated.
void start_if_wanted();

}  // namespace npusim::timeline
