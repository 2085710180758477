#include "sim/ascendc/machine.h"

#include <cstring>

namespace npusim::ascendc {
namespace {

// No card runs this many blocks at once, so a kernel that needs more to be waiting would hang there too.
constexpr size_t kMostLiveBlocks = 512;
constexpr size_t kKeptHardware = 4;

// A block that reads one address this often in a row may be waiting for another to change it.
constexpr int kPollsInATurn = 256;

constexpr int kTicksInASecond = 10;
static_assert(kTicksInASecond * Supervision::kTickSeconds == 1);

// A block that keeps working gets this many times the patience for one that only waits.
constexpr int kPatienceForWork = 12;

thread_local std::vector<std::unique_ptr<Hardware>> t_spare_hardware;

double patience_in_seconds() {
  const char* text = std::getenv("NPU_SIM_KERNEL_SECONDS");
  if (!text || !*text) return 10;
  char* end = nullptr;
  const double seconds = std::strtod(text, &end);
  SIM_CHECK(!*end && seconds > 0, ACL_ERROR_INVALID_PARAM, "NPU_SIM_KERNEL_SECONDS: '", text,
            "' is not a number of seconds above 0");
  return seconds;
}

}  // namespace

Machine::Machine(const Kernel& kernel, uint32_t count, uint64_t key, Reporter& reporter, GlobalMemory& global)
    : kernel_(kernel), reporter_(reporter), global_(global), patience_seconds_(patience_in_seconds()) {
  blocks = count;
  tiling_key = key;
  is_checking = ascendc::is_checking();
}

void Machine::run(void* const* values) {
  const Supervision supervision(reinterpret_cast<const void*>(kernel_.enter));
  for (auto block = choose(values); block != live_.end(); block = choose(values)) {
    if (run_a_while(*block, supervision)) {
      finish(*block);
      live_.erase(block);
    } else {
      live_.splice(live_.end(), live_, block);
    }
  }
  if (!live_.empty()) report_deadlock();
}

// One whose wait is over, or else a new one, or else one that gave up its turn.
Machine::Live::iterator Machine::choose(void* const* values) {
  const auto woken = std::ranges::find_if(live_, [](Block& block) { return block.may_go_on && block.may_go_on(); });
  if (woken != live_.end()) return woken;
  const bool has_more = started_vectors_ < vector_cores() || started_cubes_ < cube_cores();
  if (has_more && live_.size() < kMostLiveBlocks) return start(values);
  return std::ranges::find_if(live_, [](Block& block) { return !block.may_go_on; });
}

Machine::Live::iterator Machine::start(void* const* values) {
  if (t_spare_hardware.empty()) t_spare_hardware.push_back(std::make_unique<Hardware>());
  Block& block =
      live_.emplace_back(Block{std::move(t_spare_hardware.back()), {}, {nullptr, kernel_.file, kernel_.line}});
  t_spare_hardware.pop_back();

  Hardware& hardware = *block.hardware;
  const bool is_cube = started_vectors_ == vector_cores();
  block.registers.is_cube = is_cube;
  int64_t& started = is_cube ? started_cubes_ : started_vectors_;
  block.registers.block = started++;
  block.registers.memory = hardware.memory.bytes;
  block.registers.workspace = global_.workspace();
  std::memset(hardware.memory.bytes, 0, is_cube ? kAddressableBytes : kLocalBytes);
  if (is_checking && !hardware.watch) hardware.watch.emplace();
  if (is_checking) hardware.watch->reset(reporter_, is_cube);
  hardware.fiber.start([this, values] { kernel_.enter(kernel_, *this, values); });
  return std::prev(live_.end());
}

void Machine::focus_on(Block& block) {
  block_ = &block;
  watch_ = is_checking ? &*block.hardware->watch : nullptr;
  registers = block.registers;
  reporter_.statement = block.statement;
  reporter_.block = registers.block;
  reporter_.is_cube = registers.is_cube;
}

// Gives whether the block has ended.
bool Machine::run_a_while(Block& block, const Supervision& supervision) {
  focus_on(block);
  block.may_go_on = {};
  Fiber& fiber = block.hardware->fiber;
  Fiber::Stop stop = fiber.resume();
  while (stop == Fiber::Stop::kTick && may_keep_its_turn(block, supervision)) stop = fiber.resume();
  if (stop == Fiber::Stop::kCrashed) report_crash(fiber.crash);
  block.registers = registers;
  block.statement = reporter_.statement;
  return stop == Fiber::Stop::kEnded;
}

// Blocks that make progress keep their order, so that results do not depend on the host's speed.
bool Machine::may_keep_its_turn(Block& block, const Supervision& supervision) {
  const double patience = patience_seconds_ * kTicksInASecond;
  const std::string last_call = "its last call was " + reporter_.statement.describe();
  if (supervision.was_interrupted() && ++ticks_since_interrupt_ > kTicksInASecond)
    throw Error(ACL_ERROR_RT_AICORE_EXCEPTION, c10::str("interrupted in ", reporter_.block_name(), ": ", last_call));
  const bool only_waits = ticks_without_work_ > patience;
  if (only_waits || ++block.ticks > kPatienceForWork * patience) {
    const double seconds = patience_seconds_ * (only_waits ? 1 : kPatienceForWork);
    reporter_.fatal({"deadlock",
                     "a kernel does not end",
                     {c10::str(only_waits ? "no block has computed or stored anything" : "one block has run", " for ",
                               seconds, " seconds of processor time"),
                      last_call},
                     "look for a loop that waits for a value which no block writes. If the kernel is only slow, raise "
                     "NPU_SIM_KERNEL_SECONDS."});
  }
  const bool is_busy = ticks_without_work_ == 0 && ticks_without_result_ < kTicksInASecond;
  ++ticks_without_work_;
  ++ticks_without_result_;
  return is_busy;
}

void Machine::finish(Block& block) {
  note_result();
  if (block.hardware->fiber.has_divided_by_zero) {
    reporter_.statement = {nullptr, kernel_.file, kernel_.line};
    reporter_.warn({"invalid argument",
                    "a kernel divides an integer by zero",
                    {"the quotient was taken as 0, and the remainder as the dividend"},
                    "test the divisor first: no source says what a card gives."});
  }
  for (const auto& [key, flag] : block.flags) {
    if (flag.early_waits) report_unset_flag(flag, std::get<2>(key));
  }
  if (t_spare_hardware.size() < kKeptHardware) t_spare_hardware.push_back(std::move(block.hardware));
}

void Machine::report_crash(const Fiber::Crash& crash) {
  std::string what = strsignal(crash.signal);
  std::string_view fix = "look for a failed assert(), or a function that ends without returning its value.";
  if (crash.is_overflow) {
    what = "its stack overflowed";
    fix = "keep large arrays in on-chip buffers, and do not recurse.";
  } else if (crash.signal == SIGSEGV || crash.signal == SIGBUS) {
    what += c10::str(", at address ", crash.address);
    fix = is_device_address(crash.address)
              ? "a pointer that is no argument of the kernel's can be used here only through SetGlobalBuffer."
              : "check each pointer and array that the kernel indexes itself.";
  }
  reporter_.fatal({"crash", "a kernel crashed", {what, "it was after " + reporter_.statement.describe()}, fix});
}

void Machine::report_deadlock() {
  constexpr size_t kListed = 4;
  std::map<Statement, std::vector<int64_t>> waiters;
  for (const Block& block : live_) waiters[block.statement].push_back(block.registers.block);
  std::vector<std::string> details;
  for (auto& [statement, numbers] : waiters) {
    std::ranges::sort(numbers);
    const size_t count = numbers.size();
    numbers.resize(std::min(count, kListed));
    details.push_back(c10::str(count == 1 ? "block " : "blocks ", c10::Join(", ", numbers),
                               count > kListed ? c10::str(" and ", count - kListed, " more") : "",
                               count == 1 ? " waits in " : " wait in ", statement.describe()));
  }
  const int64_t started = started_vectors_ + started_cubes_;
  details.push_back(c10::str(started - live_.size(), " of ", vector_cores() + cube_cores(), " have ended"));
  focus_on(live_.front());
  reporter_.fatal({"deadlock", "blocks wait for others that will never come", details,
                   "have every block reach each SyncAll, and give each wait its signal. Blocks that wait for each "
                   "other must all fit on the chip's cores at once."});
}

void Machine::wait_until(c10::function_ref<bool()> may_go_on) {
  if (may_go_on()) return;
  block_->may_go_on = may_go_on;
  block_->hardware->fiber.stop(Fiber::Stop::kPaused);
}

void Machine::note_poll(const char* address) {
  if (std::exchange(block_->polled, address) != address) block_->polls = 0;
  if (++block_->polls % kPollsInATurn == 0) block_->hardware->fiber.stop(Fiber::Stop::kPaused);
}

void Machine::note_result() {
  block_->polled = nullptr;
  ticks_without_result_ = 0;
  ticks_without_work_ = 0;
}

void Machine::begin(const char* name, Unit unit, Site site) {
  Fiber& fiber = block_->hardware->fiber;
  if (fiber.owes_a_tick) fiber.stop(Fiber::Stop::kTick);
  reporter_.statement = {name, site.file, site.line};
  if (unit == kVector) ticks_without_work_ = 0;
  if (watch_) watch_->begin(unit);
}

void Machine::warn(const char* summary, const char* fix) {
  if (is_checking && reporter_.is_new(summary))
    reporter_.warn({"invalid argument", summary, {reporter_.statement.describe()}, fix});
}

void Machine::refuse(const char* summary, const char* fix) {
  reporter_.fatal({"invalid argument", summary, {reporter_.statement.describe()}, fix});
}

}  // namespace npusim::ascendc
