#include "sim/observers/check/checker.h"

#include <c10/util/ScopeExit.h>

#include <deque>

#include "sim/ascendc/launch.h"
#include "sim/base/config.h"
#include "sim/base/host.h"
#include "sim/observers/check/custom_guard.h"
#include "sim/observers/check/graphs.h"
#include "sim/observers/check/mode.h"
#include "sim/observers/check/notes.h"
#include "sim/observers/check/order.h"
#include "sim/observers/check/peers.h"
#include "sim/observers/check/pinned.h"
#include "sim/observers/check/signals.h"
#include "sim/observers/check/values.h"

namespace npusim::check {
namespace {

// This many frees are remembered, to name the one that a stale pointer has outlived.
constexpr size_t kRememberedFrees = 256;

// A test should not take minutes to report a deadlock.
constexpr std::chrono::seconds kPatience{10};

// Whether this thread has shown itself to be more than a watchdog: see Note [Queries and pinned memory].
thread_local bool t_works = false;

class Checker final : public Observer {
 public:
  Around submitting(Work& work, Stream* stream) override {
    if (const Mark* awaited = work.awaits()) {
      const auto held = lock();
      note_of(*stream).timeline.catch_up();
      note_of(*stream).timeline.wait_for(clock_of(*awaited));
    }
    if (Mark* mark = work.marks()) marked(*mark, *stream);
    const Work::Touches touches = work.touches();
    if (touches.empty() && work.kind() != Work::Kind::kKernel) return {};
    t_works = true;
    // A library may have put a handler of its own in front since the last copy.
    if (std::ranges::any_of(touches, is_pinned)) install_signal_handlers();
    // A kernel that its launcher runs is judged at its end, by what it has used.
    if (work.kind() == Work::Kind::kKernel && !work.may_block()) return {};
    return [&work, operation = admit(work, stream, touches)](Run run) {
      const auto leave = c10::make_scope_exit([] { t_running = {}; });
      t_running = {&work, operation.get()};
      if (work.kind() != Work::Kind::kKernel) follow_values(work, *operation);
      run();
      // It has not ended, so it was skipped.
      if (work.kind() == Work::Kind::kKernel && t_running.work) follow_kernel(work, nullptr, *operation);
    };
  }

  bool wants_kernel_accesses() const override { return true; }

  void kernel_ended(const Work& kernel, Stream& stream, const Work::Touches* used) override {
    const Running running = std::exchange(t_running, {});
    if (running.work) return follow_kernel(*running.work, used, *running.operation);
    follow_kernel(kernel, used, *admit(kernel, &stream, used ? *used : kernel.touches()));
  }

  Note recording(const Work& work) override {
    note_captured_writes(work);
    return nullptr;
  }

  void allocated(Allocation& allocation) override {
    const auto note = std::make_shared<MemoryNote>();
    if (allocation.device == kHost) {
      note->other_view = map_twice(allocation);
      t_works = true;
    } else {
      note->shadow.emplace(allocation.size);
    }
    allocation.note = note;
  }

  void freed(const Allocation& allocation) override {
    Freed freed{allocation.address, allocation.size, user_site()};
    const std::lock_guard held(freed_mutex_);
    freed_.push_front(std::move(freed));
    freed_.resize(std::min(freed_.size(), kRememberedFrees));
  }

  void block_allocated(const BlockEvent& block) override {
    if (block.location) return;
    const Span span = device_span(block.address, 1);
    const auto held = lock();
    auto& blocks = blocks_of(*span.allocation);
    blocks.erase(blocks.lower_bound(span.offset()), blocks.lower_bound(span.offset() + block.size));
    blocks[span.offset()] = next_number();
  }

  void explain_invalid_access(const void* pointer, std::vector<std::string>& details) override {
    const std::lock_guard held(freed_mutex_);
    const auto freed = std::ranges::find_if(
        freed_, [&](const Freed& range) { return reinterpret_cast<uintptr_t>(pointer) - range.address < range.size; });
    if (freed != freed_.end()) details.push_back("freed" + freed->site);
    details.push_back("this call" + user_site());
  }

  void created(Stream& stream) override {
    stream.note = std::make_shared<StreamNote>();
    note_of(stream).name = c10::str("stream ", streams_created_[stream.device()]++, " of device ", stream.device());
  }

  void marked(Mark& mark, Stream& stream) override {
    const auto held = lock();
    const auto clock = std::make_shared<Clock>(thread_clock());
    clock->join(note_of(stream).timeline.clock());
    mark.note = clock;
  }

  void host_waited(const Mark& mark) override {
    const auto held = lock();
    host_clock().join(clock_of(mark));
    release_pinned(host_clock());
    tell_peers_of_wait(host_clock());
  }

  void host_queried(const Mark& mark) override {
    const auto held = lock();
    note_query(clock_of(mark));
    if (t_works) release_pinned(clock_of(mark));
    tell_peers_of_wait(clock_of(mark));
  }

  void allocator_queried(const Mark& mark, const Span& block) override {
    if (!block.allocation) return;
    const size_t begin = block.offset(), end = begin + block.size;
    const auto held = lock();
    history_of(*block.allocation).forget(clock_of(mark), begin, end);
    if (block.allocation->device != kHost) return;
    take_spoiled(*block.allocation, begin, end);
    protect_pinned(block.allocation, begin, end);
  }

  void shared(Allocation& allocation, const SharedPart& part) override {
    const auto held = lock();
    watch_shared(allocation, part);
  }

  void unshared(Allocation& allocation, size_t offset) override {
    const auto held = lock();
    stop_watching_shared(allocation, offset);
  }

  void mark_sent(const Mark& mark, SharedRegion& event) override {
    const auto held = lock();
    send_clock(clock_of(mark), event);
  }

  void mark_received(Mark& mark, SharedRegion& event) override {
    const auto held = lock();
    mark.note = std::make_shared<Clock>(receive_clock(event));
  }

 private:
  struct Freed {
    uintptr_t address;
    size_t size;
    std::string site;
  };

  static bool is_pinned(const Touch& touch) { return touch.span.allocation && touch.span.allocation->device == kHost; }

  std::mutex freed_mutex_;
  std::deque<Freed> freed_;
  std::array<std::atomic<int>, kMaxDevices> streams_created_{};
};

ascendc::Ranges unwritten_bytes_of(const Span& span) {
  ascendc::Ranges ranges;
  const size_t start = span.offset();
  if (Shadow* shadow = shadow_of(span)) {
    shadow->for_each_unwritten(start, start + span.size, [&](size_t a, size_t b) { ranges.add(a - start, b - start); });
  }
  return ranges;
}

}  // namespace

void start() {
  g_enabled = true;
  watch_graphs();
  add_observer(global<Checker>());
  custom::set_harness(run_guarded);
  ascendc::check_kernels(unwritten_bytes_of);
  Stream::set_patience(kPatience);
}

}  // namespace npusim::check
