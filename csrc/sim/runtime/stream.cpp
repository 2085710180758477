#include "sim/runtime/stream.h"

#include <sys/prctl.h>

#include <array>
#include <thread>

#include "sim/base/handles.h"
#include "sim/base/host.h"
#include "sim/base/journal.h"
#include "sim/runtime/device.h"

namespace npusim {
namespace {

// A thread that ATen has used owns a pool of its own, which is worth keeping between collectives.
constexpr auto kThreadLinger = std::chrono::seconds(2);

// A queued operator holds some 1.5 KB, so a stream that is stuck behind a collective holds some 12 MB.
constexpr size_t kQueueLimit = 8192;

constexpr auto kInterruptPeriod = std::chrono::milliseconds(100);
std::atomic<bool (*)()> g_interrupted{nullptr};

thread_local int t_overfilling = 0;

struct Streams {
  HandleTable<std::shared_ptr<Stream>, HandleKind::kStream> table;
  std::mutex defaults_mutex;
  std::array<aclrtStream, kMaxDevices> defaults{};
};

aclrtStream create_stream() {
  auto stream = std::make_shared<Stream>(current_device());
  notify(&Observer::created, *stream);
  return global<Streams>().table.create([&](auto& slot) { slot = std::move(stream); });
}

std::vector<std::pair<aclrtStream, std::shared_ptr<Stream>>> streams_of(int device) {
  std::vector<std::pair<aclrtStream, std::shared_ptr<Stream>>> found;
  global<Streams>().table.for_each([&](aclrtStream handle, auto& stream) {
    if (stream->device() == device) found.emplace_back(handle, stream);
  });
  return found;
}

// Work that is still queued keeps the stream alive and runs to its end.
bool destroy_stream(aclrtStream handle) {
  return global<Streams>().table.destroy(handle, [](auto& slot) { slot.reset(); });
}

std::vector<Observer::Around> ask_observers(Work& work, Stream* stream) {
  std::vector<Observer::Around> hooks;
  for (Observer* observer : observers()) {
    if (auto hook = observer->submitting(work, stream)) hooks.push_back(std::move(hook));
  }
  return hooks;
}

void nest(std::span<const Observer::Around> hooks, Observer::Run innermost) {
  if (hooks.empty()) return innermost();
  hooks[0]([&] { nest(hooks.subspan(1), innermost); });
}

C10_NOINLINE void run_hooked(std::span<const Observer::Around> hooks, Work& work, Stream* stream) {
  bool has_started = false;
  try {
    nest(hooks, [&] {
      has_started = true;
      work.run(stream);
    });
  } catch (const LateError&) {
    throw;
  } catch (...) {
    if (has_started) throw;
    work.fail(current_error(ACL_ERROR_RT_AICORE_EXCEPTION));
  }
}

void run_within(std::span<const Observer::Around> hooks, Work& work, Stream* stream) {
  if (hooks.empty()) [[likely]] {
    work.run(stream);
  } else {
    run_hooked(hooks, work, stream);
  }
}

C10_NOINLINE aclrtStream default_stream() {
  auto& streams = global<Streams>();
  const std::lock_guard lock(streams.defaults_mutex);
  aclrtStream& handle = streams.defaults[current_device()];
  if (!handle) handle = create_stream();
  return handle;
}

}  // namespace

void run_on_host(Work&& work) {
  run_within(ask_observers(work, nullptr), work, nullptr);
}

void wait_unless_interrupted(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                             c10::function_ref<bool()> is_done) {
  while (!changed.wait_for(lock, kInterruptPeriod, is_done)) {
    lock.unlock();
    expect_no_interrupt();
    lock.lock();
  }
}

Overfilling::Overfilling() {
  ++t_overfilling;
}

Overfilling::~Overfilling() {
  --t_overfilling;
}

bool Overfilling::is_allowed() {
  return t_overfilling > 0;
}

void Stream::submit(Work::Ptr work) {
  if (is_recording_.load(std::memory_order_relaxed) || is_held_.load(std::memory_order_acquire) || !work->is_ready())
      [[unlikely]]
    return divert(std::move(work));
  admit(std::move(work));
}

C10_NOINLINE void Stream::divert(Work::Ptr work) {
  if (const auto taker = recorder()) work = taker->take(*this, std::move(work));
  if (!work) return;
  if (is_held_ || !work->is_ready()) return hold(std::move(work));
  admit(std::move(work));
}

void Stream::set_recorder(std::shared_ptr<Recorder> recorder) {
  const std::lock_guard lock(failure_mutex_);
  is_recording_ = recorder != nullptr;
  recorder_.swap(recorder);
}

std::shared_ptr<Recorder> Stream::recorder() const {
  if (!is_recording_.load(std::memory_order_relaxed)) return nullptr;
  const std::lock_guard lock(failure_mutex_);
  return recorder_;
}

// The status is that of vllm-project/vllm-ascend issue 16736. As on a card, the capture stays valid.
void Stream::expect_no_capture() const {
  SIM_CHECK(
      !capture(), ACL_ERROR_RT_STREAM_CAPTURED,
      "the host cannot wait for a stream that is being captured in a graph, since nothing runs until the replay. "
      "item(), cpu(), a branch on a tensor's value, a blocking copy, and an op whose shape depends on data all wait");
}

// An allocator records events under its own lock, and in destructors. So work that touches no memory has more room,
// and an operator is what waits.
void Stream::admit(Work::Ptr work) {
  if (pending_.load(std::memory_order_relaxed) >= kQueueLimit) [[unlikely]]
    wait_for_room(work->touches().empty() ? 4 * kQueueLimit : kQueueLimit);
  Hooks hooks = ask_observers(*work, this);

  const std::lock_guard lock(mutex_);
  work->admitted();
  if (pending_ != 0 || work->may_block()) [[unlikely]]
    return enqueue(std::move(work), std::move(hooks));
  try {
    run_within(hooks, *work, this);
  } catch (const LateError& error) {
    fail_later(error, *work, work->place());
  } catch (...) {
    if (!is_task_queue_thread()) throw;
    fail_later(current_error(ACL_ERROR_RT_AICORE_EXCEPTION), *work, work->place());
  }
}

C10_NOINLINE void Stream::enqueue(Work::Ptr work, Hooks hooks) {
  if (!serving_) std::thread([self = shared_from_this()] { self->serve(); }).detach();
  serving_ = true;
  auto place = journal::is_open() ? std::make_unique<Place>(work->place()) : nullptr;
  queue_.push_back({std::move(work), std::move(hooks), std::move(place)});
  ++pending_;
  changed_.notify_all();
}

C10_NOINLINE void Stream::fail_later(const Error& error, const Work& work, Place place) {
  const auto fresh = std::make_shared<Failure>(error);
  fresh->subject = work.subject().name();
  fresh->place = std::move(place);
  fresh->recurs = work.kind() == Work::Kind::kCollective;
  inherit(fresh);
  if (failure() == fresh) expect_report(fresh);
}

void Stream::make_room() {
  if (pending_ >= kQueueLimit) wait_for_room(kQueueLimit);
}

C10_NOINLINE void Stream::wait_for_room(size_t limit) {
  if (Overfilling::is_allowed()) return;
  const GilLent gil;
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, kInterruptPeriod, [&] { return pending_ < limit; })) {
    lock.unlock();
    const auto interrupted = g_interrupted.load();
    SIM_CHECK(!interrupted || !interrupted(), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
              "interrupted while waiting for room in a stream that has ", limit, " pieces of work queued");
    lock.lock();
  }
}

void Stream::serve() {
  prctl(PR_SET_NAME, "npusim_stream");
  std::unique_lock lock(mutex_);
  while (changed_.wait_for(lock, kThreadLinger, [&] { return !queue_.empty(); })) {
    Queued next = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    try {
      run_within(next.hooks, *next.work, this);
    } catch (...) {
      fail_later(current_error(ACL_ERROR_RT_AICORE_EXCEPTION), *next.work, next.place ? *next.place : Place());
    }
    next = {};
    lock.lock();
    --pending_;
    ++finished_;
    changed_.notify_all();
  }
  serving_ = false;
}

Mark Stream::mark() {
  Mark mark;
  notify(&Observer::marked, mark, *this);
  return mark;
}

std::shared_ptr<Failure> Stream::failure() const {
  std::lock_guard lock(failure_mutex_);
  return failure_;
}

void Stream::inherit(const std::shared_ptr<Failure>& failure) {
  std::lock_guard lock(failure_mutex_);
  if (!failure_ || failure_->reported) failure_ = failure;
}

bool Stream::drain(int milliseconds) {
  expect_no_capture();
  if (is_held_ && !await_release(milliseconds)) return false;
  const Mark awaited = mark();
  std::optional<GilLent> gil;
  if (pending_) gil.emplace();
  std::unique_lock lock(mutex_);
  const auto done = [this, last = finished_ + pending_] { return finished_ >= last; };
  if (milliseconds < 0) {
    if (!done()) wait_unless_interrupted(changed_, lock, done);
  } else if (!changed_.wait_for(lock, std::chrono::milliseconds(milliseconds), done)) {
    return false;
  }
  lock.unlock();
  notify(&Observer::host_waited, awaited);
  return true;
}

void Stream::synchronize(int milliseconds) {
  SIM_CHECK(drain(milliseconds), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, "the stream was still busy after ", milliseconds,
            " ms");
  notify(&Observer::using_device, device_);
  report_once(failure());
}

std::shared_ptr<Stream> find_stream(aclrtStream handle) {
  if (!handle) handle = default_stream();
  std::shared_ptr<Stream> stream;
  global<Streams>().table.visit(handle, [&](auto& slot) { stream = slot; });
  SIM_CHECK(stream, ACL_ERROR_RT_INVALID_HANDLE, handle, " is not a live stream");
  return stream;
}

std::shared_ptr<Stream> stream_for_work(aclrtStream handle) {
  const int device = current_device();
  auto stream = find_stream(handle);
  SIM_CHECK(stream->device() == device, ACL_ERROR_RT_STREAM_CONTEXT, "the stream belongs to device ", stream->device(),
            ", but this thread's device is ", device);
  notify(&Observer::using_device, device);
  return stream;
}

size_t count_streams(int device) {
  return streams_of(device).size();
}

void destroy_streams(int device) {
  auto& streams = global<Streams>();
  std::lock_guard lock(streams.defaults_mutex);
  streams.defaults[device] = nullptr;
  for (const auto& [handle, stream] : streams_of(device)) destroy_stream(handle);
}

}  // namespace npusim

using namespace npusim;

aclError aclrtCreateStream(aclrtStream* stream) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(stream);
    *stream = create_stream();
  });
}

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t priority, uint32_t) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(stream);
    SIM_CHECK(priority <= 7, ACL_ERROR_INVALID_PARAM, "the priority is ", priority, ", not 0 to 7");
    *stream = create_stream();
  });
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(stream);
    SIM_CHECK(find_stream(stream)->idle(), ACL_ERROR_RT_PARAM_INVALID, "the stream is busy: synchronise it first");
    destroy_stream(stream);
  });
}

aclError aclrtDestroyStreamForce(aclrtStream stream) {
  return entry(__func__, [&] {
    SIM_CHECK(destroy_stream(stream), ACL_ERROR_RT_INVALID_HANDLE, stream, " is not a live stream");
  });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return entry(__func__, [&] { find_stream(stream)->synchronize(); });
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds) {
  return entry(__func__, [&] { find_stream(stream)->synchronize(milliseconds); });
}

aclError aclrtSynchronizeDevice() {
  return entry(__func__, [] {
    for (const auto& [handle, stream] : streams_of(current_device())) stream->synchronize();
  });
}

aclError aclrtStreamQuery(aclrtStream handle, aclrtStreamStatus* status) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(status);
    const auto stream = find_stream(handle);
    stream->await_release(0);
    const Mark asked = stream->mark();
    *status = stream->idle() ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY;
    if (*status == ACL_STREAM_STATUS_COMPLETE) notify(&Observer::host_queried, asked);
  });
}

// In either mode later work still runs, and the failure is reported by the next synchronisation.
aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t mode) {
  return entry(__func__, [&] {
    find_stream(stream);
    SIM_CHECK(mode <= ACL_STOP_ON_FAILURE, ACL_ERROR_INVALID_PARAM, "there is no failure mode ", mode);
  });
}

// torch_npu uses this for a profiler's notes on a captured graph. No attribute changes a result.
SIM_EXPORT aclError aclrtSetStreamAttribute(aclrtStream stream, int /*attribute*/, const void* /*value*/) {
  return entry(__func__, [&] { find_stream(stream); });
}

SIM_EXPORT void npusimSetInterruptCheck(bool (*interrupted)()) {
  g_interrupted = interrupted;
}
