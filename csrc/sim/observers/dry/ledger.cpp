// Note [What held memory at the peak]
// Python labels the blocks of parameters, gradients and optimizer state whenever it sees them, which may be after the
// peak. Any other block is judged by its life: one that a forward pass keeps for a backward pass is an activation.
#include <map>

#include "sim/base/config.h"
#include "sim/base/entry.h"
#include "sim/base/host.h"
#include "sim/observers/dry/dry.h"
#include "sim/observers/timeline/timeline.h"
#include "sim/runtime/device.h"
#include "sim/runtime/memory.h"

namespace npusim::dry {
namespace {

class Ledger final : public Observer {
 public:
  void block_allocated(const BlockEvent& event) override {
    const int device = event.location ? event.device : device_span(event.address, 1).allocation->device;
    const std::lock_guard lock(mutex_);
    passes_ += event.is_in_backward && !is_in_backward_;
    is_in_backward_ = event.is_in_backward;
    live_[event.address] = {device, event.size, ++clock_, passes_, event.is_in_backward, event.has_grad_mode};
    Device& totals = devices_[device];
    totals.allocated += event.size;
    if (totals.allocated <= totals.peak) return;
    totals = {totals.allocated, totals.allocated, clock_, event.location ? event.location : user_location()};
  }

  void block_freed(const BlockEvent& event) override {
    const std::lock_guard lock(mutex_);
    const auto node = live_.extract(event.address);
    if (!node) return;
    Block& block = node.mapped();
    Device& totals = devices_[block.device];
    totals.allocated -= block.size;
    block.passes_at_end = passes_ + (event.is_in_backward && !is_in_backward_);
    timelines_[block.device].add(kind_of(block), block.size, block.born, clock_ + 1);
    if (block.born <= totals.peak_time) totals.freed_since.push_back(std::move(block));
  }

  void label(const void* address, const char* kind) {
    const std::lock_guard lock(mutex_);
    if (const auto found = live_.find(address); found != live_.end() && found->second.label.empty())
      found->second.label = kind;
  }

  std::string peak_as_json(int device) {
    const std::lock_guard lock(mutex_);
    const Device& totals = devices_.at(device);
    std::map<std::string, size_t> held;
    for (const Block& block : totals.freed_since) held[kind_of(block)] += block.size;
    timeline::Timeline timeline = timelines_[device];
    for (const auto& [address, block] : live_) {
      if (block.device == device) timeline.add(kind_of(block), block.size, block.born, clock_ + 1);
      if (block.device == device && block.born <= totals.peak_time) held[kind_of(block)] += block.size;
    }
    std::vector<std::string> items;
    for (const auto& [kind, size] : held) items.push_back(c10::str(json::quote(kind), ": ", size));
    return c10::str("{\"usable\": ", config().usable, ", \"location\": ", json::quote(totals.location), ", \"held\": {",
                    c10::Join(", ", items), "}, \"timeline\": ", timeline.json(clock_), "}");
  }

 private:
  struct Block {
    int device;
    size_t size;
    uint64_t born;
    int passes_at_birth;  // how many backward passes had begun
    bool is_from_backward;
    bool had_grad_mode;
    std::optional<int> passes_at_end = {};
    std::string label = {};
  };

  struct Device {
    size_t allocated = 0;
    size_t peak = 0;
    uint64_t peak_time = 0;
    std::string location = {};
    std::vector<Block> freed_since = {};  // of those that were there at the peak
  };

  std::string kind_of(const Block& block) const {
    if (!block.label.empty()) return block.label;
    const int lived_through = block.passes_at_end.value_or(passes_) - block.passes_at_birth;
    if (lived_through > 1) return "other";
    // A backward pass has grad mode on while it recomputes a checkpointed region. And one may never have come.
    const bool goes_by_grad_mode = block.is_from_backward || block.passes_at_birth == passes_;
    const bool is_kept = goes_by_grad_mode ? block.had_grad_mode : lived_through == 1;
    return is_kept ? "activations" : "temporaries";
  }

  std::mutex mutex_;
  std::unordered_map<const void*, Block> live_;
  std::array<Device, kMaxDevices> devices_;
  std::array<timeline::Timeline, kMaxDevices> timelines_;
  uint64_t clock_ = 0;
  int passes_ = 0;
  bool is_in_backward_ = false;
};

}  // namespace

void start_ledger() {
  add_observer(global<Ledger>());
}

SIM_EXPORT void npusimLabelBlock(const void* block, const char* kind) {
  global<Ledger>().label(block, kind);
}

SIM_EXPORT const char* npusimDescribePeak(int device) {
  static thread_local std::string json;
  json = global<Ledger>().peak_as_json(device);
  return json.c_str();
}

}  // namespace npusim::dry
