// Events.
#include <chrono>
#include <cstring>
#include <map>

#include "ascend/ipc.h"
#include "sim/base/findings.h"
#include "sim/base/handles.h"
#include "sim/base/host.h"
#include "sim/runtime/device.h"
#include "sim/runtime/memory.h"
#include "sim/runtime/record.h"
#include "sim/runtime/shared_event.h"

namespace npusim {
namespace {

struct Event {
  int device = 0;
  bool timed = false;
  bool resettable = false;
  bool is_interprocess = false;
  RecordPtr record = {};
  Recorder::Point captured = {};             // in place of a record, if the latest was made during a capture
  std::shared_ptr<Flag> flag = {};           // in place of both, if the event is external
  std::shared_ptr<SharedEvent> shared = {};  // in place of all three, once it has a handle

  // An event that was never recorded counts as complete.
  aclrtEventRecordedStatus status() const {
    if (!record) return ACL_EVENT_RECORDED_STATUS_COMPLETE;
    record->await_admission(0);
    return record->complete() ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  }
};

// Does it now or, during a capture, at each replay.
void perform(Stream& stream, Recorder::Step step) {
  const auto capture = stream.capture();
  if (capture) return capture->add_step(stream, std::move(step));
  step(stream);
}

void wait_for_flag(Stream& stream, std::shared_ptr<Flag> flag) {
  const std::string origin = stream.capture() ? c10::str(" of a graph (captured", user_site(), ")") : "";
  perform(stream, [flag, origin](Stream& on) { flag->wait_on(on, origin); });
}

// torch_npu makes an external event of a word of device memory: it writes 1 to record, waits for 1, and writes 0.
class Words {
 public:
  std::shared_ptr<Flag> flag_at(const void* address) {
    const Span word = device_span(address, sizeof(uint64_t));
    const std::lock_guard lock(mutex_);
    auto& [allocation, flag] = flags_[address];
    if (allocation.lock() != word.allocation) {
      allocation = word.allocation;
      flag = std::make_shared<Flag>();
    }
    return flag;
  }

 private:
  std::mutex mutex_;
  std::map<const void*, std::pair<std::weak_ptr<Allocation>, std::shared_ptr<Flag>>> flags_;
};

using Events = HandleTable<Event, HandleKind::kEvent>;

void create_event(aclrtEvent* event, uint32_t flags, bool resettable) {
  SIM_CHECK_POINTER(event);
  if (trace::enabled()) trace::field("flags", std::to_string(flags));
  // As a comment in torch_npu's csrc/npu/Event.cpp says.
  SIM_CHECK(!(flags & ACL_EVENT_IPC) || flags == ACL_EVENT_IPC, ACL_ERROR_RT_PARAM_INVALID,
            "an interprocess event can have no other flag");
  Event fresh{current_device(), (flags & ACL_EVENT_TIME_LINE) != 0, resettable, (flags & ACL_EVENT_IPC) != 0};
  if (flags & ACL_EVENT_EXTERNAL) fresh.flag = std::make_shared<Flag>();
  *event = global<Events>().create([&](Event& slot) { slot = fresh; });
}

template <class Use>
void with_event(aclrtEvent handle, Use&& use) {
  SIM_CHECK(global<Events>().visit(handle, use), ACL_ERROR_RT_INVALID_HANDLE, handle, " is not a live event");
}

Event find_event(aclrtEvent handle) {
  Event event;
  with_event(handle, [&](const Event& slot) { event = slot; });
  if (event.flag) event.record = event.flag->record();
  if (event.shared) event.record = event.shared->latest();
  return event;
}

Record::Arrival timestamp(aclrtEvent handle) {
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
    Event found = find_event(event);
    SIM_CHECK(found.device == stream->device(), ACL_ERROR_RT_STREAM_CONTEXT, "the event belongs to device ",
              found.device, ", but the stream to device ", stream->device());
    if (found.flag) return perform(*stream, [flag = found.flag](Stream& on) { flag->raise_on(on); });
    const auto capture = stream->capture();
    if (found.shared) {
      SIM_CHECK(!capture, ACL_ERROR_INTERNAL_ERROR,
                note_gap("capturing the record of an event that another process has is not simulated"));
      return found.shared->publish(record_on(*stream));
    }
    found.record = capture ? nullptr : record_on(*stream);
    found.captured = capture ? capture->point_on(*stream) : nullptr;
    with_event(event, [&](Event& slot) { std::swap(slot, found); });
  });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream handle) {
  return entry(__func__, [&] {
    const auto stream = stream_for_work(handle);
    if (const auto flag = find_event(event).flag) return perform(*stream, [flag](Stream& on) { flag->lower_on(on); });
    SIM_CHECK(!find_event(event).shared, ACL_ERROR_INTERNAL_ERROR,
              note_gap("resetting an event that another process has is not simulated"));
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
    if (!event.record && !event.captured && !event.flag) return;
    if (event.captured) return event.captured(stream);
    if (!event.flag) return perform(*stream, [record = event.record](Stream& on) { wait_on(on, record); });
    wait_for_flag(*stream, event.flag);
  });
}

SIM_EXPORT aclError aclrtValueWrite(void* address, uint64_t value, uint32_t, aclrtStream stream) {
  return entry(__func__, [&] {
    SIM_CHECK(value <= 1, ACL_ERROR_INTERNAL_ERROR, note_gap("a value other than 0 or 1 is not simulated"));
    perform(*stream_for_work(stream), [value, flag = global<Words>().flag_at(address)](Stream& on) {
      if (value) return flag->raise_on(on);
      flag->lower_on(on);
    });
  });
}

SIM_EXPORT aclError aclrtValueWait(void* address, uint64_t value, uint32_t, aclrtStream stream) {
  return entry(__func__, [&] {
    SIM_CHECK(value == 1, ACL_ERROR_INTERNAL_ERROR, note_gap("waiting for a value other than 1 is not simulated"));
    wait_for_flag(*stream_for_work(stream), global<Words>().flag_at(address));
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
    event.record->await_admission();
    const Record::Arrival arrival = event.record->wait();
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

// Until now the event has been this process's own, which costs nothing more.
aclError aclrtIpcGetEventHandle(aclrtEvent handle, aclrtIpcEventHandle* result) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(result);
    static std::mutex sharing;
    const std::lock_guard lock(sharing);
    Event event = find_event(handle);
    SIM_CHECK(event.is_interprocess, ACL_ERROR_RT_PARAM_INVALID, "the event was not created with interprocess=True");
    if (!event.shared) {
      event.shared = std::make_shared<SharedEvent>();
      if (event.record) event.shared->publish(event.record);
      event.captured = {};
      with_event(handle, [&](Event& slot) { slot = event; });
    }
    *result = {};
    event.shared->key().copy(result->bytes, sizeof(result->bytes) - 1);
  });
}

aclError aclrtIpcOpenEventHandle(aclrtIpcEventHandle handle, aclrtEvent* event) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(event);
    const std::string_view key(handle.bytes, strnlen(handle.bytes, sizeof(handle.bytes)));
    const Event opened{
        .device = current_device(), .is_interprocess = true, .shared = std::make_shared<SharedEvent>(key)};
    *event = global<Events>().create([&](Event& slot) { slot = opened; });
  });
}
