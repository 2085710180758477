#include "sim/ascendc/watch.h"

#include <cstring>

namespace npusim::ascendc {
namespace {

// A stamp's low bits name its statement.
constexpr int kStatementBits = 16;
constexpr const char* kUnitNames[] = {"V", "MTE2", "MTE3"};

void join(Clock& clock, const Clock& other) {
  for (size_t i = 0; i < clock.size(); ++i) clock[i] = std::max(clock[i], other[i]);
}

bool is_zero(const Doubt* bytes, size_t count) {
  return count == 0 || (bytes[0] == 0 && std::memcmp(bytes, bytes + 1, count - 1) == 0);
}

}  // namespace

// Stamps only rise, so those of earlier blocks need no clearing.
void Watch::reset(Reporter& reporter, bool is_cube) {
  reporter_ = &reporter;
  const uint32_t bytes = is_cube ? kAddressableBytes : kLocalBytes;
  std::memset(doubt(0), kDoubtful, bytes);
  origins_.fill(0);
  ++calls_;
  for (Clock& clock : clocks_) clock.fill(calls_ << kStatementBits);
}

void Watch::begin(Unit unit) {
  unit_ = unit;
  origin_ = 0;
  statement_ = 0;
  if (unit == kScalar) return;
  statement_ = reporter_->number_of(reporter_->statement);
  join(clocks_[unit], clocks_[kScalar]);
  clocks_[unit][unit] = ++calls_ << kStatementBits | statement_;
}

Clock Watch::clock_of(Unit unit) const {
  Clock clock = clocks_[kScalar];
  for (int each = 0; each < kScalar; ++each) {
    if (unit == each || unit == kEveryUnit) join(clock, clocks_[each]);
  }
  return clock;
}

void Watch::wait(Unit unit, const Clock& clock) {
  join(clocks_[std::min(unit, kScalar)], clock);
}

void Watch::touch(uint32_t address, uint32_t bytes, bool writes) {
  if (!bytes) return;
  const size_t first = address / kBlockBytes, end = (address + bytes - 1) / kBlockBytes + 1;
  for (int other = 0; other < kScalar; ++other) {
    const uint64_t known = clocks_[unit_][other];
    if (other == unit_ || known >= clocks_[other][other]) continue;
    for (const bool other_wrote : {true, false}) {
      if (!writes && !other_wrote) continue;
      const uint64_t* const cells = stamps(other, other_wrote);
      const uint64_t* found = std::find_if(cells + first, cells + end, [&](uint64_t stamp) { return stamp > known; });
      if (found == cells + end) continue;
      if (unit_ == kScalar) {
        join(clocks_[kScalar], clocks_[other]);
      } else {
        report_race(*found, other, other_wrote, writes, (found - cells) * kBlockBytes);
      }
    }
  }
  if (unit_ != kScalar) std::fill(stamps(unit_, writes) + first, stamps(unit_, writes) + end, clocks_[unit_][unit_]);
}

void Watch::report_race(uint64_t stamp, int other, bool other_wrote, bool writes, uint32_t address) {
  constexpr std::string_view kSummary =
      "two units of a core use the same on-chip bytes, and neither waits for the other";
  if (!reporter_->is_new(kSummary)) return;
  const auto line = [](const Statement& statement, int unit, bool wrote) {
    return c10::str(statement.name, " (", kUnitNames[unit], ") ", wrote ? "writes" : "reads", " them at ",
                    statement.location());
  };
  const std::string event = c10::str("<HardEvent::", kUnitNames[other], "_", kUnitNames[unit_], ">");
  reporter_->warn({"race",
                   kSummary,
                   {line(reporter_->statement, unit_, writes),
                    c10::str("before it, ", line(reporter_->statement_at(stamp & UINT16_MAX), other, other_wrote)),
                    c10::str("the first is at on-chip address ", address)},
                   c10::str("pass the tensor through its queue with EnQue and DeQue, or put SetFlag", event,
                            " and WaitFlag", event, " between the two.")});
}

bool Watch::read(uint32_t address, uint32_t bytes) {
  touch(address, bytes, false);
  if (is_zero(doubt(address), bytes)) return false;
  if (!origin_) {
    const Doubt* const first = std::find_if(doubt(address), doubt(address + bytes), std::identity());
    origin_ = origins_[(first - doubt(0)) / kBlockBytes];
  }
  return true;
}

void Watch::wrote(uint32_t address, uint32_t bytes, bool has_doubt) {
  touch(address, bytes, true);
  if (!has_doubt || !bytes) return;
  std::fill(&origins_[address / kBlockBytes], &origins_[(address + bytes - 1) / kBlockBytes] + 1,
            origin_ ? origin_ : statement_);
}

void Watch::write(uint32_t address, uint32_t bytes, Doubt value) {
  std::memset(doubt(address), value, bytes);
  wrote(address, bytes, value != 0);
}

std::string Watch::explain_doubt() const {
  if (!origin_) return "nothing has written them";
  return c10::str("they come from ", reporter_->statement_at(origin_).describe(),
                  ", which read unwritten bytes, or whose result there no source settles");
}

}  // namespace npusim::ascendc
