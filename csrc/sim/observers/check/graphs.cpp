// Note [Stale graph addresses]
// A graph records addresses and not tensors. Blocks that are allocated during a capture come from a pool which the
// graph keeps, so they may be freed. Any other block that the graph touches has to outlive its replays.
#include "sim/observers/check/graphs.h"

#include <map>

#include "sim/base/findings.h"
#include "sim/base/host.h"
#include "sim/runtime/stream.h"

namespace npusim::check {
namespace {

class StaleAddresses final : public Observer {
 public:
  void block_allocated(const BlockEvent& block) override {
    const auto life = std::make_shared<Life>(block.size, is_any_capture_underway());
    const std::lock_guard lock(mutex_);
    blocks_[reinterpret_cast<uintptr_t>(block.address)] = life;
  }

  void block_freed(const BlockEvent& block) override {
    const std::lock_guard lock(mutex_);
    const auto node = blocks_.extract(reinterpret_cast<uintptr_t>(block.address));
    // What is told late of a capture's frees cannot be ordered with its operators.
    if (block.location && is_any_capture_underway()) return;
    if (node && node.mapped().use_count() > 1)
      node.mapped()->freed = "freed" + (block.location ? c10::str(", at ", block.location) : user_site());
  }

  // A stale address is found by its block, which only the client's allocator knows.
  void using_graph() override {
    if (has_python_frames()) call_back(ACL_ERROR_INTERNAL_ERROR, &npusimCallbacks::catch_up_on_blocks);
  }

  Note recording(const Work& work) override {
    const auto needed = std::make_shared<Lives>();
    const std::lock_guard lock(mutex_);
    for (const Touch& touch : work.touches()) {
      if (const auto life = block_of(touch.span); life && !life->is_in_pool) needed->push_back(life);
    }
    return needed;
  }

  Around submitting(Work& work, Stream*) override {
    if (!work.recording()) return {};
    if (const auto fate = fate_of_memory(work)) {
      const Place place = work.place();
      report_bug({.kind = "stale graph address",
                  .summary = "a replay touches memory whose tensor was freed after the capture",
                  .details = {c10::str("touched by ", work.name(), place.site()), *fate},
                  .fix =
                      "keep every tensor that the graph uses alive, and give it new values with copy_(). Binding its "
                      "name to another tensor does not change the graph.",
                  .place = place,
                  .subject = work.subject().name()});
    }
    return {};
  }

 private:
  struct Life {
    size_t size;
    bool is_in_pool;
    std::optional<std::string> freed = {};
  };
  using Lives = std::vector<std::shared_ptr<Life>>;

  std::shared_ptr<Life> block_of(const Span& span) const {
    if (!span.allocation) return nullptr;
    const uintptr_t address = span.allocation->address + span.offset();
    const auto above = blocks_.upper_bound(address);
    if (above == blocks_.begin()) return nullptr;
    const auto& [start, life] = *std::prev(above);
    return start >= span.allocation->address && address - start < life->size ? life : nullptr;
  }

  // What became of memory that the replay needs, if any is gone.
  std::optional<std::string> fate_of_memory(const Work& replay) {
    const std::lock_guard lock(mutex_);
    for (const auto& life : *static_cast<const Lives*>(replay.recording()->note_of(*this).get())) {
      if (life->freed) return life->freed;
    }
    for (const Touch& touch : replay.touches()) {
      if (touch.span.allocation && touch.span.allocation->freed) return "given back to the runtime";
    }
    return std::nullopt;
  }

  std::mutex mutex_;
  std::map<uintptr_t, std::shared_ptr<Life>> blocks_;
};

}  // namespace

void watch_graphs() {
  add_observer(global<StaleAddresses>());
}

}  // namespace npusim::check
