// The Machine's flags and barriers, within a block and between blocks.
#include "sim/ascendc/machine.h"

namespace npusim::ascendc {

void Machine::order(Unit first, Unit second) {
  if (watch_) watch_->wait(second, watch_->clock_of(first));
}

void Machine::set_flag(Unit from, Unit to, int event) {
  Block::Flag& flag = block_->flags[{from, to, event}];
  if (flag.early_waits) {
    --flag.early_waits;
    return order(from, to);
  }
  // Those that nothing waits for must not pile up.
  if (flag.sets.size() > UINT16_MAX) flag.sets.pop_front();
  flag.sets.push_back(clock_of(from));
}

// Only the unit waits. The scalar unit goes on, and may yet set the flag, unless it is the one that waits.
void Machine::wait_flag(Unit from, Unit to, int event) {
  Block::Flag& flag = block_->flags[{from, to, event}];
  if (flag.sets.empty()) {
    if (flag.early_waits == 0) flag.waiter = reporter_.statement;
    ++flag.early_waits;
    if (to == kScalar) report_unset_flag(flag, event);
    return;
  }
  if (watch_) watch_->wait(to, flag.sets.front());
  flag.sets.pop_front();
}

void Machine::report_unset_flag(const Block::Flag& flag, int event) {
  reporter_.statement = flag.waiter;
  reporter_.fatal({"deadlock",
                   "a unit waits for a flag that is never set",
                   {c10::str(flag.waiter.describe(), " waits for event ", event)},
                   "give each WaitFlag one SetFlag with the same units and event."});
}

// The first block to run says so, before any other has started.
void Machine::add_cube_cores(int vectors) {
  if (is_mixed_) return;
  is_mixed_ = true;
  vectors_in_block = vectors;
}

void Machine::wait_for_all(int64_t cores, bool includes_cubes) {
  order(kEveryUnit, kEveryUnit);
  if (registers.is_cube && !includes_cubes) return;
  const int64_t barrier = barriers_;
  const int64_t all = vector_cores() + (includes_cubes ? cube_cores() : 0);
  ++arrivals_;
  if (arrivals_ >= (cores > 0 ? cores : all)) {
    arrivals_ = 0;
    ++barriers_;
  }
  wait_until([&] { return barriers_ != barrier; });
}

// A signal that has not been taken holds up the next.
void Machine::signal_block(int64_t block, int event) {
  order(kEveryUnit, kEveryUnit);
  bool& is_set = block_signals_[{block, event}];
  wait_until([&] { return !is_set; });
  is_set = true;
}

void Machine::wait_for_block(int64_t block, int event) {
  order(kEveryUnit, kEveryUnit);
  bool& is_set = block_signals_[{block, event}];
  wait_until([&] { return is_set; });
  is_set = false;
}

// The flag arrives once all its senders have set it.
void Machine::signal_cores(int mode, int flag) {
  const bool is_cube = registers.is_cube;
  const int64_t block = is_cube ? registers.block : registers.block / vectors_in_block;
  const auto cores_of = [&](bool are_cubes) {
    const int64_t each = are_cubes ? 1 : vectors_in_block;
    std::vector<CoreName> names;
    for (int64_t i = 0; i < (mode == 0 ? blocks * each : each); ++i)
      names.emplace_back(are_cubes, mode == 0 ? i : block * each + i);
    return names;
  };
  ++sent_[{{is_cube, registers.block}, mode, flag}];
  const std::vector<CoreName> senders = cores_of(is_cube);
  if (!std::ranges::all_of(senders, [&](CoreName name) { return sent_[{name, mode, flag}] > 0; })) return;
  for (const CoreName& name : senders) --sent_[{name, mode, flag}];
  for (const CoreName& name : cores_of(mode == 2 ? !is_cube : is_cube)) ++received_[{name, flag}];
}

void Machine::wait_for_cores(int flag) {
  int& count = received_[{{registers.is_cube, registers.block}, flag}];
  wait_until([&] { return count > 0; });
  --count;
}

}  // namespace npusim::ascendc
