#include "sim/runtime/stream.h"

#include <array>
#include <thread>

#include "sim/check/mode.h"
#include "sim/check/order.h"
#include "sim/runtime/device.h"
#include "sim/runtime/handles.h"

namespace npusim {
namespace {

// A thread that ATen has used owns a pool of its own, which is worth keeping between collectives.
constexpr auto kThreadLinger = std::chrono::seconds(2);

struct Streams {
  HandleTable<std::shared_ptr<Stream>, HandleKind::kStream> table;
  std::mutex defaults_mutex;
  std::array<aclrtStream, kMaxDevices> defaults{};
  std::array<std::atomic<int>, kMaxDevices> created{};
};

aclrtStream create_stream() {
  auto stream = std::make_shared<Stream>(current_device());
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

}  // namespace

void report_once(const std::shared_ptr<Failure>& failure) {
  if (failure && !failure->reported.exchange(true)) throw failure->error;
}

Stream::Stream(int device)
    : device_(device), name_(c10::str("stream ", global<Streams>().created[device]++, " of device ", device)) {}

std::string Stream::name() const {
  std::lock_guard lock(failure_mutex_);
  return name_;
}

void Stream::set_name(std::string name) {
  std::lock_guard lock(failure_mutex_);
  name_ = std::move(name);
}

void Stream::enqueue(std::function<void()> work) {
  std::lock_guard lock(mutex_);
  enqueue_locked(std::move(work));
}

void Stream::enqueue_locked(std::function<void()> work) {
  if (!serving_) std::thread([self = shared_from_this()] { self->serve(); }).detach();
  serving_ = true;
  queue_.push_back(std::move(work));
  ++pending_;
  changed_.notify_all();
}

void Stream::serve() {
  std::unique_lock lock(mutex_);
  while (changed_.wait_for(lock, kThreadLinger, [&] { return !queue_.empty(); })) {
    auto work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    try {
      work();
    } catch (...) {
      record_failure();
    }
    work = nullptr;
    lock.lock();
    --pending_;
    ++finished_;
    changed_.notify_all();
  }
  serving_ = false;
}

std::shared_ptr<Failure> Stream::record_failure() {
  auto failure = std::make_shared<Failure>(current_error(ACL_ERROR_RT_AICORE_EXCEPTION));
  inherit(failure);
  return failure;
}

std::shared_ptr<Failure> Stream::failure() const {
  std::lock_guard lock(failure_mutex_);
  return failure_;
}

void Stream::inherit(const std::shared_ptr<Failure>& failure) {
  std::lock_guard lock(failure_mutex_);
  if (!failure_ || failure_->reported) failure_ = failure;
}

bool Stream::idle() {
  std::lock_guard lock(mutex_);
  return pending_ == 0;
}

bool Stream::drain(int milliseconds) {
  if (!check::enabled()) return wait_for_queue(milliseconds);
  const check::Clock awaited = check::work_so_far(*this);
  const bool drained = wait_for_queue(milliseconds);
  if (drained) check::host_waited(awaited);
  return drained;
}

bool Stream::wait_for_queue(int milliseconds) {
  std::unique_lock lock(mutex_);
  const auto done = [this, last = finished_ + pending_] { return finished_ >= last; };
  if (milliseconds >= 0) return changed_.wait_for(lock, std::chrono::milliseconds(milliseconds), done);
  changed_.wait(lock, done);
  return true;
}

void Stream::synchronize(int milliseconds) {
  SIM_CHECK(drain(milliseconds), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, "the stream was still busy after ", milliseconds,
            " ms");
  faults::check_device(device_);
  report_once(failure());
}

std::shared_ptr<Stream> find_stream(aclrtStream handle) {
  auto& streams = global<Streams>();
  if (!handle) {
    std::lock_guard lock(streams.defaults_mutex);
    aclrtStream& default_stream = streams.defaults[current_device()];
    handle = default_stream ? default_stream : default_stream = create_stream();
  }
  std::shared_ptr<Stream> stream;
  streams.table.visit(handle, [&](auto& slot) { stream = slot; });
  SIM_CHECK(stream, ACL_ERROR_RT_INVALID_HANDLE, handle, " is not a live stream");
  return stream;
}

std::shared_ptr<Stream> stream_for_work(aclrtStream handle) {
  const int device = current_device();
  auto stream = find_stream(handle);
  SIM_CHECK(stream->device() == device, ACL_ERROR_RT_STREAM_CONTEXT, "the stream belongs to device ", stream->device(),
            ", but this thread's device is ", device);
  if (faults::armed()) faults::check_device(device);
  return stream;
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
    const check::Clock asked = check::enabled() ? check::work_so_far(*stream) : check::Clock();
    *status = stream->idle() ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY;
    if (check::enabled() && *status == ACL_STREAM_STATUS_COMPLETE) check::thread_queried(asked);
  });
}

// In either mode later work still runs, and the failure is reported by the next synchronisation.
aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t mode) {
  return entry(__func__, [&] {
    find_stream(stream);
    SIM_CHECK(mode <= ACL_STOP_ON_FAILURE, ACL_ERROR_INVALID_PARAM, "there is no failure mode ", mode);
  });
}
