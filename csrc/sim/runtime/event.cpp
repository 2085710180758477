// Events.
#include <chrono>
#include <future>

#include "sim/check/mode.h"
#include "sim/check/order.h"
#include "sim/runtime/device.h"
#include "sim/runtime/handles.h"
#include "sim/runtime/stream.h"

namespace npusim {
namespace {

struct Arrival {
  std::chrono::steady_clock::time_point time;
  std::shared_ptr<Failure> failure;
};

// A wait holds on to the record that was the latest when it began, so recording again does not disturb it.
struct Event {
  int device = 0;
  bool timed = false;
  bool resettable = false;
  std::shared_future<Arrival> record;
  check::Clock clock;  // what the record comes after, in checked mode

  // An event that was never recorded counts as complete.
  bool complete() const {
    return !record.valid() || record.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  aclrtEventRecordedStatus status() const {
    return complete() ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  }
};

using Events = HandleTable<Event, HandleKind::kEvent>;

void create_event(aclrtEvent* event, uint32_t flags, bool resettable) {
  SIM_CHECK_POINTER(event);
  const Event fresh{current_device(), (flags & ACL_EVENT_TIME_LINE) != 0, resettable, {}, {}};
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
  SIM_CHECK(event.timed && event.record.valid(), ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID,
            "an event has no time unless it was created for timing, and recorded");
  SIM_CHECK(event.complete(), ACL_ERROR_RT_EVENT_NOT_COMPLETE, "an event is not complete: synchronise it first");
  return event.record.get();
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
    std::promise<Arrival> promise;
    const check::Clock clock = check::enabled() ? check::work_so_far(*stream) : check::Clock();
    with_event(event, [&](Event& slot) {
      SIM_CHECK(slot.device == stream->device(), ACL_ERROR_RT_STREAM_CONTEXT, "the event belongs to device ",
                slot.device, ", but the stream to device ", stream->device());
      slot.record = promise.get_future();
      slot.clock = clock;
    });
    stream->run([promise = std::move(promise), stream = stream.get()]() mutable {
      promise.set_value({std::chrono::steady_clock::now(), stream->failure()});
    });
  });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  return entry(__func__, [&] {
    stream_for_work(stream);
    with_event(event, [](Event& slot) {
      SIM_CHECK(slot.resettable, ACL_ERROR_RT_PARAM_INVALID, "an event from aclrtCreateEventExWithFlag is not reset");
      slot.record = {};
      slot.clock = {};
    });
  });
}

aclError aclrtStreamWaitEvent(aclrtStream handle, aclrtEvent event_handle) {
  return entry(__func__, [&] {
    const auto stream = stream_for_work(handle);
    const Event event = find_event(event_handle);
    if (!event.record.valid()) return;
    if (check::enabled()) check::stream_waits(*stream, event.clock);
    const auto wait = [record = event.record, stream = stream.get()] { stream->inherit(record.get().failure); };
    event.complete() ? stream->run(wait) : stream->enqueue(wait);
  });
}

aclError aclrtQueryEventStatus(aclrtEvent handle, aclrtEventRecordedStatus* status) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(status);
    const Event event = find_event(handle);
    *status = event.status();
    if (check::enabled() && *status == ACL_EVENT_RECORDED_STATUS_COMPLETE) check::thread_queried(event.clock);
  });
}

// The query of a caching allocator. In checked mode it orders only the reuse of one block, which may be empty.
SIM_EXPORT aclError npusimQueryEventForBlock(aclrtEvent handle, aclrtEventRecordedStatus* status, const void* block,
                                             size_t size) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(status);
    const Event event = find_event(handle);
    *status = event.status();
    if (!check::enabled() || *status != ACL_EVENT_RECORDED_STATUS_COMPLETE) return;
    check::allocator_queried(event.clock, is_device_address(block) ? device_span(block, size) : host_span(block, size));
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent handle) {
  return entry(__func__, [&] {
    const Event event = find_event(handle);
    if (!event.record.valid()) return;
    event.record.wait();
    if (check::enabled()) check::host_waited(event.clock);
    faults::check_device(event.device);
    report_once(event.record.get().failure);
  });
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(milliseconds);
    *milliseconds = std::chrono::duration<float, std::milli>(timestamp(end).time - timestamp(start).time).count();
  });
}
