#pragma once

#include <c10/core/Stream.h>

#include "ascend/acl.h"

#pragma GCC visibility push(default)
namespace npu {

// An event on one device. It may be recorded many times; until the first, it counts as complete.
class Event {
 public:
  explicit Event(c10::DeviceIndex device, bool timed = false);
  Event(Event&& other) noexcept;
  Event& operator=(Event&& other) noexcept;
  ~Event();

  static Event recorded_on(c10::Stream stream, bool timed = false);

  // One that other processes can record and wait for, by its handle.
  static Event interprocess(c10::DeviceIndex device);
  static Event from_ipc_handle(c10::DeviceIndex device, const std::string& handle);
  std::string ipc_handle() const;

  void record(c10::Stream stream);

  // Makes later work on `stream` wait for the event. A stream cannot wait for another device's, so the host does then.
  void block(c10::Stream stream) const;

  bool query() const;
  void synchronize() const;

  // The same as query(), for a caller that will only reuse this memory. Checked mode then lets it hide no other race.
  bool query_for_block(const void* block, size_t size) const;

  // The first waits for both events, and the second needs them to be complete.
  float milliseconds_until(const Event& end) const;
  float milliseconds_between(const Event& end) const;

 private:
  // Another process may record it at any time, so it counts as recorded.
  Event(aclrtEvent shared, c10::DeviceIndex device) : device_(device), handle_(shared), recorded_(true) {}

  c10::DeviceIndex device_;
  aclrtEvent handle_ = nullptr;
  bool recorded_ = false;
};

// An event that orders a graph's replay with work outside it. It stays recorded until it is reset, and a wait may come
// before the record.
class ExternalEvent {
 public:
  ExternalEvent();
  ExternalEvent(const ExternalEvent&) = delete;
  ~ExternalEvent();

  void record(c10::Stream stream);
  void block(c10::Stream stream);
  void reset(c10::Stream stream);

 private:
  const c10::DeviceIndex device_;
  aclrtEvent handle_ = nullptr;
};

// Makes later work on `waiter` wait for the work now on `awaited`.
void wait_for_stream(c10::Stream waiter, c10::Stream awaited);

}  // namespace npu
#pragma GCC visibility pop
