#include "runtime/event.h"

#include <thread>

#include "ascend/ipc.h"
#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/interrupt.h"
#include "runtime/simulator_hooks.h"
#include "runtime/stream.h"

namespace npu {
namespace {

void destroy_event(c10::DeviceIndex device, aclrtEvent handle) noexcept {
  if (!handle || !is_running()) return;
  try {
    bind(device);
    NPU_CALL(aclrtDestroyEvent, handle);
  } catch (const c10::Error& error) {
    TORCH_WARN(error.what_without_backtrace());
  }
}

}  // namespace

Event::Event(c10::DeviceIndex device, bool timed) : device_(resolve(device)) {
  bind(device_);
  NPU_CALL(aclrtCreateEventExWithFlag, &handle_, ACL_EVENT_SYNC | (timed ? ACL_EVENT_TIME_LINE : 0u));
}

Event::Event(Event&& other) noexcept
    : device_(other.device_), handle_(std::exchange(other.handle_, nullptr)), recorded_(other.recorded_) {}

Event& Event::operator=(Event&& other) noexcept {
  std::swap(device_, other.device_);
  std::swap(handle_, other.handle_);
  std::swap(recorded_, other.recorded_);
  return *this;
}

Event::~Event() {
  destroy_event(device_, handle_);
}

Event Event::recorded_on(c10::Stream stream, bool timed) {
  Event event(stream.device_index(), timed);
  event.record(stream);
  return event;
}

Event Event::interprocess(c10::DeviceIndex device) {
  bind(device = resolve(device));
  aclrtEvent event = nullptr;
  NPU_CALL(aclrtCreateEventExWithFlag, &event, ACL_EVENT_IPC);
  return {event, device};
}

Event Event::from_ipc_handle(c10::DeviceIndex device, const std::string& handle) {
  aclrtIpcEventHandle bytes{};
  TORCH_CHECK_VALUE(handle.size() == sizeof(bytes), "an event's handle has ", sizeof(bytes), " bytes, not ",
                    handle.size());
  handle.copy(bytes.bytes, sizeof(bytes));
  bind(device = resolve(device));
  aclrtEvent event = nullptr;
  NPU_CALL(aclrtIpcOpenEventHandle, bytes, &event);
  return {event, device};
}

std::string Event::ipc_handle() const {
  bind(device_);
  aclrtIpcEventHandle handle{};
  NPU_CALL(aclrtIpcGetEventHandle, handle_, &handle);
  return {handle.bytes, sizeof(handle)};
}

void Event::record(c10::Stream stream) {
  TORCH_CHECK(stream.device_index() == device_, "an event of npu:", +device_, " cannot be recorded on a stream of ",
              stream.device());
  NPU_CALL(aclrtRecordEvent, handle_, native_handle(stream));
  recorded_ = true;
}

void Event::block(c10::Stream stream) const {
  if (!recorded_) return;
  const aclrtStream waiter = native_handle(stream);
  if (stream.device_index() != device_) return synchronize();
  NPU_CALL(aclrtStreamWaitEvent, waiter, handle_);
}

bool Event::query() const {
  if (!recorded_) return true;
  bind(device_);
  aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  NPU_CALL(aclrtQueryEventStatus, handle_, &status);
  return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
}

bool Event::query_for_block(const void* block, size_t size) const {
  const auto hook = simulator_hooks().query_event_for_block;
  if (!hook || !recorded_) return query();
  aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  check(hook(handle_, &status, block, size), "npusimQueryEventForBlock");
  return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
}

// The interface has no timed wait for an event, so this polls in order to stay interruptible. A pause is a small
// fraction of the time waited so far.
void Event::synchronize() const {
  using namespace std::chrono;
  if (!recorded_) return;
  for (const auto begun = steady_clock::now(); !query();) {
    const auto pause = std::min<nanoseconds>((steady_clock::now() - begun) / 32, 10ms);
    std::this_thread::sleep_for(pause);
    if (pause > 2ms) check_interrupt();
  }
  NPU_CALL(aclrtSynchronizeEvent, handle_);
}

float Event::milliseconds_until(const Event& end) const {
  synchronize();
  end.synchronize();
  return milliseconds_between(end);
}

float Event::milliseconds_between(const Event& end) const {
  float milliseconds = 0;
  NPU_CALL(aclrtEventElapsedTime, &milliseconds, handle_, end.handle_);
  return milliseconds;
}

ExternalEvent::ExternalEvent() : device_(resolve(-1)) {
  bind(device_);
  NPU_CALL(aclrtCreateEventWithFlag, &handle_, ACL_EVENT_EXTERNAL);
}

ExternalEvent::~ExternalEvent() {
  destroy_event(device_, handle_);
}

void ExternalEvent::record(c10::Stream stream) {
  NPU_CALL(aclrtRecordEvent, handle_, native_handle(stream));
}

void ExternalEvent::block(c10::Stream stream) {
  NPU_CALL(aclrtStreamWaitEvent, native_handle(stream), handle_);
}

void ExternalEvent::reset(c10::Stream stream) {
  NPU_CALL(aclrtResetEvent, handle_, native_handle(stream));
}

void wait_for_stream(c10::Stream waiter, c10::Stream awaited) {
  if (waiter != awaited) Event::recorded_on(awaited).block(waiter);
}

}  // namespace npu
