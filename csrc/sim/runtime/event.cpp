// Events.
#include <chrono>

#include "sim/chips/refusals.h"
#include "sim/runtime/device.h"
#include "sim/runtime/handles.h"
#include "sim/runtime/stream.h"

namespace npusim {
namespace {

struct Arrival {
  std::chrono::steady_clock::time_point time;
  std::shared_ptr<Failure> failure;
};

// One call of aclrtRecordEvent. A wait holds on to the record that was the latest when it began, so recording again
// does not disturb it.
class Record {
 public:
  void arrive(const Stream& stream) {
    const std::lock_guard lock(mutex_);
    arrival_ = {std::chrono::steady_clock::now(), stream.failure()};
    arrived_.notify_all();
  }

  bool complete() {
    const std::lock_guard lock(mutex_);
    return arrival_.has_value();
  }

  Arrival wait() {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [&] { return arrival_.has_value(); });
    return *arrival_;
  }

  Mark mark;

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::optional<Arrival> arrival_;
};

class RecordEvent final : public Work {
 public:
  explicit RecordEvent(std::shared_ptr<Record> record) : record_(std::move(record)) {}

  std::string name() const override { return "aclrtRecordEvent"; }
  Mark* marks() const override { return &record_->mark; }
  void run(Stream* stream) override { record_->arrive(*stream); }

 private:
  std::shared_ptr<Record> record_;
};

class WaitEvent final : public Work {
 public:
  explicit WaitEvent(std::shared_ptr<Record> record) : record_(std::move(record)) {}

  std::string name() const override { return "aclrtStreamWaitEvent"; }
  const Mark* awaits() const override { return &record_->mark; }
  bool may_block() const override { return !record_->complete(); }
  void run(Stream* stream) override { stream->inherit(record_->wait().failure); }

 private:
  std::shared_ptr<Record> record_;
};

struct Event {
  int device = 0;
  bool timed = false;
  bool resettable = false;
  std::shared_ptr<Record> record;

  // An event that was never recorded counts as complete.
  aclrtEventRecordedStatus status() const {
    return !record || record->complete() ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  }
};

using Events = HandleTable<Event, HandleKind::kEvent>;

void create_event(aclrtEvent* event, uint32_t flags, bool resettable) {
  SIM_CHECK_POINTER(event);
  const Event fresh{current_device(), (flags & ACL_EVENT_TIME_LINE) != 0, resettable, {}};
  *event = global<Events>().create([&](Event& slot) { slot = fresh; });
}

template <class Use>
void with_event(aclrtEvent handle, Use&& use) {
  SIM_CHECK(global<Events>().visit(handle, use), ACL_ERROR_RT_INVALID_HANDLE, handle, " is not a live event");
}

Event find_event(aclrtEvent handle) {
  Event event;
  with_event(handle, [&](const Event& slot) { event = slot; });
  return event;
}

Arrival timestamp(aclrtEvent handle) {
  const Event event = find_event(handle);
  SIM_CHECK(event.timed && event.record, ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID,
            "an event has no time unless it was created for timing, and recorded");
  SIM_CHECK(event.record->complete(), ACL_ERROR_RT_EVENT_NOT_COMPLETE,
            "an event is not complete: synchronise it first");
  return event.record->wait();
}

}  // namespace
}  // namespace npusim

using namespace npusim;

aclError aclrtCreateEvent(aclrtEvent* event) {
  return entry(__func__, [&] { create_event(event, ACL_EVENT_TIME_LINE, true); });
}

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flags) {
  return entry(__func__, [&] { create_event(event, flags, true); });
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flags) {
  return entry(__func__, [&] { create_event(event, flags, false); });
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return entry(__func__, [&] {
    SIM_CHECK(global<Events>().destroy(event, [](Event& slot) { slot = {}; }), ACL_ERROR_RT_INVALID_HANDLE, event,
              " is not a live event");
  });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream handle) {
  return entry(__func__, [&] {
    const auto stream = stream_for_work(handle);
    const int device = find_event(event).device;
    SIM_CHECK(device == stream->device(), ACL_ERROR_RT_STREAM_CONTEXT, "the event belongs to device ", device,
              ", but the stream to device ", stream->device());
    const auto record = std::make_shared<Record>();
    stream->submit(make_work<RecordEvent>(record));
    with_event(event, [&](Event& slot) { slot.record = record; });
  });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  return entry(__func__, [&] {
    stream_for_work(stream);
    with_event(event, [](Event& slot) {
      SIM_CHECK(slot.resettable, ACL_ERROR_RT_PARAM_INVALID, "an event from aclrtCreateEventExWithFlag is not reset");
      slot.record = {};
    });
  });
}

aclError aclrtStreamWaitEvent(aclrtStream handle, aclrtEvent event_handle) {
  return entry(__func__, [&] {
    const auto stream = stream_for_work(handle);
    const Event event = find_event(event_handle);
    if (!event.record) return;
    chips::check_call("aclrtStreamWaitEvent", {{"event_device", chips::number(event.device)},
                                               {"stream_device", chips::number(stream->device())}});
    stream->submit(make_work<WaitEvent>(event.record));
  });
}

aclError aclrtQueryEventStatus(aclrtEvent handle, aclrtEventRecordedStatus* status) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(status);
    const Event event = find_event(handle);
    *status = event.status();
    if (event.record && *status == ACL_EVENT_RECORDED_STATUS_COMPLETE)
      notify(&Observer::host_queried, event.record->mark);
  });
}

// The query of a caching allocator. In checked mode it orders only the reuse of one block, which may be empty.
SIM_EXPORT aclError npusimQueryEventForBlock(aclrtEvent handle, aclrtEventRecordedStatus* status, const void* block,
                                             size_t size) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(status);
    const Event event = find_event(handle);
    *status = event.status();
    if (!event.record || *status != ACL_EVENT_RECORDED_STATUS_COMPLETE) return;
    notify(&Observer::allocator_queried, event.record->mark,
           is_device_address(block) ? device_span(block, size) : host_span(block, size));
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent handle) {
  return entry(__func__, [&] {
    const Event event = find_event(handle);
    if (!event.record) return;
    const Arrival arrival = event.record->wait();
    notify(&Observer::host_waited, event.record->mark);
    notify(&Observer::using_device, event.device);
    report_once(arrival.failure);
  });
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(milliseconds);
    *milliseconds = std::chrono::duration<float, std::milli>(timestamp(end).time - timestamp(start).time).count();
  });
}
