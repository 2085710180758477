// Streams that wait for a record which nobody has submitted yet: see Note [Held streams].
#include "sim/base/findings.h"
#include "sim/base/host.h"
#include "sim/runtime/stream.h"

namespace npusim {
namespace {

using namespace std::chrono_literals;

struct Holds {
  std::mutex mutex;
  std::condition_variable released;
  std::vector<std::shared_ptr<Stream>> streams;  // oldest first
  std::atomic<bool> any{false};
  std::atomic<std::chrono::seconds> patience{120s};
};

// One graph may be held whole, so this is far above the limit of a queue.
constexpr size_t kMostHeld = size_t{1} << 20;

// A client waits in slices, or polls. After a longer pause than this, it has been doing something else.
constexpr auto kLongestPause = 500ms;

// A thread that waits cannot record. Another might, but not for ever.
bool is_hopeless(std::chrono::steady_clock::duration waited) {
  if (waited < 2s) return false;
  if (waited > global<Holds>().patience.load()) return true;
  return has_python_frames() && !call_back(ACL_ERROR_INTERNAL_ERROR, &npusimCallbacks::has_other_threads);
}

}  // namespace

void Stream::set_patience(std::chrono::seconds patience) {
  global<Holds>().patience = patience;
}

void Stream::hold(Work::Ptr work) {
  auto& holds = global<Holds>();
  std::unique_lock lock(holds.mutex);
  if (!is_held_.exchange(true)) holds.streams.push_back(shared_from_this());
  held_.push_back(std::move(work));
  holds.any = true;
  const bool is_full = held_.size() >= kMostHeld;
  release_ready();
  lock.unlock();
  if (is_full && !Overfilling::is_allowed()) await_release();
}

void Stream::release_held() {
  auto& holds = global<Holds>();
  if (!holds.any) return;
  const std::lock_guard lock(holds.mutex);
  release_ready();
}

void Stream::release_ready() {
  auto& holds = global<Holds>();
  const Overfilling under_lock;
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (const auto& stream : holds.streams) {
      for (auto& held = stream->held_; !held.empty() && held.front()->is_ready(); held.pop_front()) {
        has_moved = true;
        try {
          stream->admit(std::move(held.front()));
        } catch (...) {
          const auto failure = std::make_shared<Failure>(current_error(ACL_ERROR_RT_AICORE_EXCEPTION));
          stream->inherit(failure);
          if (stream->failure() == failure) expect_report(failure);
        }
      }
    }
  }
  for (const auto& stream : holds.streams) stream->is_held_ = !stream->held_.empty();
  std::erase_if(holds.streams, [](const auto& stream) { return !stream->is_held_; });
  holds.any = !holds.streams.empty();
  holds.released.notify_all();
}

// The stream that was held first is the cause: the others wait for it.
void Stream::abandon_waits() {
  auto& holds = global<Holds>();
  const Work& stuck = *holds.streams.front()->held_.front();
  const auto failure = std::make_shared<Failure>(fatal_bug(
      {.kind = "deadlock",
       .summary = "a stream waits for an external event that nothing can still record",
       .details = {stuck.name() + stuck.place().site(), "the host waits for it" + user_site()},
       .fix = "record the event once for each replay, and let a replay finish before the next record: a record is lost "
              "if an earlier replay resets the event after it.",
       .place = stuck.place()}));
  inherit(failure);
  while (is_held_) {
    holds.streams.front()->inherit(failure);
    holds.streams.front()->held_.pop_front();
    release_ready();
  }
}

bool Stream::await_release(int milliseconds) {
  if (!is_held_) return true;
  auto& holds = global<Holds>();
  const auto now = std::chrono::steady_clock::now;
  const auto begun = now();
  for (std::unique_lock lock(holds.mutex); is_held_; holds.released.wait_for(lock, 20ms)) {
    if (now() - std::exchange(last_awaited_, now()) > kLongestPause) first_awaited_ = now();
    const auto waited = now() - first_awaited_;
    lock.unlock();
    const bool gives_up = is_hopeless(waited);
    lock.lock();
    if (gives_up && is_held_) abandon_waits();
    if (milliseconds >= 0 && now() - begun >= std::chrono::milliseconds(milliseconds)) break;
  }
  return !is_held_;
}

}  // namespace npusim
