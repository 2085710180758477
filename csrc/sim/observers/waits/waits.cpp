// Finds the lines at which the host waits for the device in one optimizer step after another.
#include <map>
#include <mutex>

#include "sim/base/entry.h"
#include "sim/base/findings.h"
#include "sim/base/global.h"
#include "sim/runtime/observer.h"

namespace npusim::waits {
namespace {

constexpr char kWaitSubject[] = "a wait of the host in each optimizer step";
constexpr char kWaitReason[] =
    "The host waits here until the device is idle, and the device then waits for the host's next launch. item(), "
    "tolist(), printing, an `if` on a tensor, a shape that depends on data and a blocking copy all do that. Read "
    "values only every few steps, and copy from pinned memory with non_blocking=True.";
constexpr char kWaitSource[] = "torch_npu's runtime (Ascend/pytorch, torch_npu/csrc)";

// It starts to watch at the end of the first step, so a program with no optimizer pays nothing.
class Steps final : public Observer {
 public:
  Steps() { add_observer(*this); }

  void end_step(bool is_first) {
    const std::lock_guard lock(mutex_);
    last_step_ = std::exchange(this_step_, {});
    if (is_first) last_step_.clear();
  }

  void host_waited(const Mark&) override {
    const Place place = user_place();
    if (place.origin.empty() && place.node.empty()) return;
    for (int64_t count = count_wait(place); count > 0; --count) {
      note({.kind = "slow", .subject = kWaitSubject, .reason = kWaitReason, .source = kWaitSource, .place = place});
    }
  }

 private:
  // For each place, its waits that have not been handed in.
  using Waits = std::map<std::pair<std::string, std::string>, int64_t>;

  // Gives how many waits to hand in now.
  int64_t count_wait(const Place& place) {
    const Waits::key_type key{place.location(), place.origin};
    const std::lock_guard lock(mutex_);
    int64_t& unreported = ++this_step_[key];
    const auto before = last_step_.find(key);
    if (before == last_step_.end()) return 0;
    return std::exchange(unreported, 0) + std::exchange(before->second, 0);
  }

  std::mutex mutex_;
  Waits last_step_, this_step_;
};

}  // namespace
}  // namespace npusim::waits

void npusimEndOptimizerStep(bool is_first) {
  npusim::global<npusim::waits::Steps>().end_step(is_first);
}
