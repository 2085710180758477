#include "sim/observers/timeline/timeline.h"

#include <mutex>
#include <numeric>

#include "ascend/npusim.h"
#include "sim/base/config.h"
#include "sim/base/entry.h"
#include "sim/runtime/memory.h"

namespace npusim::timeline {

void Timeline::add(const std::string& kind, size_t size, uint64_t born, uint64_t died) {
  while (first_sample_from(died) > kSamples) drop_every_other_sample();
  auto& changes = changes_[kind];
  changes[first_sample_from(born)] += static_cast<int64_t>(size);
  changes[first_sample_from(died)] -= static_cast<int64_t>(size);
}

void Timeline::drop_every_other_sample() {
  stride_ *= 2;
  for (auto& [kind, changes] : changes_) {
    const auto old = std::exchange(changes, {});
    for (size_t i = 0; i < old.size(); ++i) changes[(i + 1) / 2] += old[i];
  }
}

std::string Timeline::json(uint64_t now) const {
  std::vector<std::string> series;
  for (const auto& [kind, changes] : changes_) {
    std::vector<int64_t> held(std::min<size_t>(now / stride_ + 1, kSamples));
    std::partial_sum(changes.begin(), changes.begin() + std::ssize(held), held.begin());
    series.push_back(c10::str(json::quote(kind), ": [", c10::Join(", ", held), "]"));
  }
  return "{" + c10::Join(", ", series) + "}";
}

namespace {

// A client that does not show its blocks has only what it reserves.
class Follower final : public Observer {
 public:
  void allocated(Allocation& allocation) override {
    if (allocation.device != kHost && allocation.kind == Allocation::Kind::kPlain) {
      begin(&allocation, {"reserved", allocation.device, allocation.size});
    }
  }

  void freed(const Allocation& allocation) override { end(&allocation); }

  void block_allocated(const BlockEvent& event) override {
    if (!event.location)
      begin(event.address, {"allocated", device_span(event.address, 1).allocation->device, event.size});
  }

  void block_freed(const BlockEvent& event) override { end(event.address); }

  std::string json(int device) {
    const std::lock_guard lock(mutex_);
    Device whole = devices_.at(device);
    for (const auto& [key, each] : held_) {
      if (each.device == device) whole.timeline.add(each.kind, each.size, each.born, whole.clock + 1);
    }
    return whole.timeline.json(whole.clock);
  }

 private:
  struct Held {
    const char* kind;
    int device;
    size_t size;
    uint64_t born = 0;
  };

  struct Device {
    Timeline timeline;
    uint64_t clock = 0;
  };

  void begin(const void* key, Held held) {
    const std::lock_guard lock(mutex_);
    held.born = ++devices_[held.device].clock;
    held_[key] = held;
  }

  void end(const void* key) {
    const std::lock_guard lock(mutex_);
    if (const auto node = held_.extract(key)) {
      const Held& held = node.mapped();
      devices_[held.device].timeline.add(held.kind, held.size, held.born, devices_[held.device].clock + 1);
    }
  }

  std::mutex mutex_;
  std::unordered_map<const void*, Held> held_;
  std::array<Device, kMaxDevices> devices_;
};

}  // namespace

void start_if_wanted() {
  const char* wanted = std::getenv("NPU_SIM_TIMELINE");
  if (wanted && std::string_view(wanted) == "1") add_observer(global<Follower>());
}

}  // namespace npusim::timeline

const char* npusimDescribeTimeline(int device) {
  static thread_local std::string json;
  json = npusim::global<npusim::timeline::Follower>().json(device);
  return json.c_str();
}
