// What checked mode knows of one core's memory: which bits are in doubt, and which unit last used each 32 bytes.
//
// Note [Races between units]
// Each call gets a stamp, and each unit a clock with the latest stamp of every other that it has waited for. The scalar
// unit issues all calls, so what it has waited for they all have. The compiler makes it wait for whatever it touches,
// so it takes part in no race.
#pragma once

#include <array>

#include "sim/ascendc/fiber.h"
#include "sim/ascendc/reporter.h"

namespace npusim::ascendc {

constexpr uint32_t kAddressableBytes = kCubeAddress + kCubeBytes;

using Clock = std::array<uint64_t, kScalar>;

class Watch {
 public:
  // For a new block.
  void reset(Reporter& reporter, bool is_cube);

  void begin(Unit unit);

  Clock clock_of(Unit unit) const;
  void wait(Unit unit, const Clock& clock);

  // Gives whether any of the bytes is in doubt.
  bool read(uint32_t address, uint32_t bytes);

  // The caller has set their doubt, which is none unless it says so.
  void wrote(uint32_t address, uint32_t bytes, bool has_doubt);

  void write(uint32_t address, uint32_t bytes, Doubt doubt);

  Doubt* doubt(uint32_t address) { return reinterpret_cast<Doubt*>(doubt_.bytes) + address; }

  // A line for a report, on the doubt that the current call has read.
  std::string explain_doubt() const;

 private:
  static constexpr size_t kCells = kAddressableBytes / kBlockBytes;

  uint64_t* stamps(int unit, bool writes) {
    return reinterpret_cast<uint64_t*>(stamps_.bytes) + (2 * unit + writes) * kCells;
  }
  void touch(uint32_t address, uint32_t bytes, bool writes);
  void report_race(uint64_t stamp, int other, bool other_wrote, bool writes, uint32_t address);

  Reporter* reporter_ = nullptr;
  Pages doubt_{kAddressableBytes};
  Pages stamps_{2 * kScalar * kCells * sizeof(uint64_t)};
  std::array<uint16_t, kCells> origins_;  // the statement that first used or made each cell's doubt, if any has
  std::array<Clock, kEveryUnit> clocks_{};
  uint64_t calls_ = 0;
  Unit unit_ = kScalar;
  uint16_t statement_ = 0, origin_ = 0;
};

}  // namespace npusim::ascendc
