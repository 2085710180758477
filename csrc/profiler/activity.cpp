#include "profiler/activity.h"

#include <c10/util/ApproximateClock.h>
#include <unistd.h>

#include <deque>
#include <map>
#include <mutex>

#include "ascend/launch_timer.h"
#include "ascend/loader.h"
#include "runtime/capture.h"
#include "runtime/event.h"
#include "runtime/stream_handles.h"

namespace npu::profiler {
namespace {

// A card has only so many events, so those that are complete are read and given back as the trace grows.
constexpr size_t kUnreadLimit = 1024;

// Events give only differences, as float32 milliseconds. So each stream has an anchor, an event whose time is known,
// which moves up to keep the differences small.
struct Anchor {
  Event event;
  int64_t time;
};

thread_local std::vector<uint64_t> t_ops;
thread_local int t_timed_calls = 0;

int64_t nanoseconds_between(const Event& first, const Event& second) {
  return std::llround(first.milliseconds_between(second) * 1e6);
}

}  // namespace

struct Timed::Pending {
  Activity activity;
  Event start;
  Event end;
};

namespace {

struct Recording {
  std::mutex mutex;
  std::deque<std::unique_ptr<Timed::Pending>> unread;
  std::unordered_map<c10::Stream, Anchor> anchors;
  std::vector<Activity> activities;

  // Work cannot start before its call, which ties a stream's first event to the host's clock and corrects drift.
  void read_first() {
    const auto pending = std::move(unread.front());
    unread.pop_front();
    Activity& activity = pending->activity;
    const auto anchor = anchors.find(activity.stream);
    const bool known = anchor != anchors.end();
    const int64_t measured =
        known ? anchor->second.time + nanoseconds_between(anchor->second.event, pending->start) : 0;
    activity.started = std::max(measured, activity.called);
    activity.ended = activity.started + nanoseconds_between(pending->start, pending->end);
    anchors.insert_or_assign(activity.stream, Anchor{std::move(pending->start), activity.started});
    activities.push_back(std::move(activity));
  }
};

Recording& recording() {
  static auto& instance = *new Recording();
  return instance;
}

// A kernel that an operator launches is timed as that operator.
void time_launch(const char* kernel, int device, void* handle, void (*launch)(void*), void* context) {
  const auto stream = stream_with_handle(static_cast<c10::DeviceIndex>(device), handle);
  std::optional<Timed> timed;
  if (stream && !t_timed_calls) timed.emplace(Kind::kKernel, kernel, *stream);
  launch(context);
}

void time_launches() try {
  const auto set =
      reinterpret_cast<decltype(&npusimSetLaunchTimer)>(ascend::find_runtime_symbol("npusimSetLaunchTimer"));
  if (set) set(time_launch);
} catch (const std::runtime_error&) {
  // A runtime that cannot load launches nothing, and the profile may be of the CPU alone.
}

}  // namespace

std::atomic<bool> g_recording{false};

void Timed::begin(Kind kind, const char* name, c10::Stream stream, size_t bytes) {
  if (capture_of(stream)) return;  // nothing runs, so there is nothing to time
  auto pending =
      std::make_unique<Pending>(Activity{kind, name, stream, bytes, t_ops.empty() ? 0 : t_ops.back(), gettid()},
                                Event(stream.device_index(), true), Event(stream.device_index(), true));
  pending->activity.called = c10::getTime();
  pending->start.record(stream);
  pending_ = pending.release();
  ++t_timed_calls;
}

void Timed::end() noexcept {
  std::unique_ptr<Pending> pending(pending_);
  --t_timed_calls;
  if (std::uncaught_exceptions()) return;
  try {
    pending->end.record(pending->activity.stream);
    pending->activity.returned = c10::getTime();
    Recording& r = recording();
    std::lock_guard lock(r.mutex);
    if (g_recording) r.unread.push_back(std::move(pending));
    while (r.unread.size() > kUnreadLimit && r.unread.front()->end.query_for_block(nullptr, 0)) r.read_first();
  } catch (const c10::Error& error) {
    TORCH_WARN("the profiler lost some npu work: ", error.what_without_backtrace());
  }
}

void start_recording() {
  time_launches();
  g_recording = true;
}

std::vector<Activity> stop_recording() {
  Recording& shared = recording();
  Recording mine;
  {
    std::lock_guard lock(shared.mutex);
    g_recording = false;
    mine.unread.swap(shared.unread);
    mine.anchors.swap(shared.anchors);
    mine.activities.swap(shared.activities);
  }
  try {
    while (!mine.unread.empty()) {
      mine.unread.front()->end.synchronize();
      mine.read_first();
    }
  } catch (const c10::Error& error) {
    TORCH_WARN("the profiler lost some npu work: ", error.what_without_backtrace());
  }
  return std::move(mine.activities);
}

void push_op(uint64_t correlation_id) {
  t_ops.push_back(correlation_id);
}

void pop_op() {
  if (!t_ops.empty()) t_ops.pop_back();
}

}  // namespace npu::profiler
