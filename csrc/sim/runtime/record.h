// Order between streams.
#pragma once

#include "sim/runtime/stream.h"

namespace npusim {

// One recording of an event. A wait holds on to the record that was the latest when it began, so recording again does
// not disturb it.
class Record {
 public:
  struct Arrival {
    std::chrono::steady_clock::time_point time;
    std::shared_ptr<Failure> failure;
  };

  explicit Record(Stream& stream) : stream_(stream.weak_from_this()) {}

  // One that another process has made. `look` gives its arrival, once it has one.
  explicit Record(std::function<std::optional<Arrival>()> look) : is_admitted(true), look_(std::move(look)) {}

  // Calls `action` then, or now if it has arrived. A record takes one.
  void on_arrival(std::function<void()> action);

  void arrive(const Stream& stream);
  bool complete();
  Arrival wait();

  // For the host, since the record's stream may be holding it.
  void await_admission(int milliseconds = -1) const;

  Mark mark;
  std::atomic<bool> is_admitted{false};

 private:
  const std::weak_ptr<Stream> stream_;
  const std::function<std::optional<Arrival>()> look_;
  std::function<void()> on_arrival_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::optional<Arrival> arrival_;
};

using RecordPtr = std::shared_ptr<Record>;

RecordPtr record_on(Stream& stream);
void wait_on(Stream& stream, RecordPtr record);

// An external event is a flag. A record raises it, a reset lowers it, and a wait lasts until it is raised.
class Flag : public std::enable_shared_from_this<Flag> {
 public:
  void raise_on(Stream& stream);
  void lower_on(Stream& stream);

  // A wait that is replayed says where it was captured.
  void wait_on(Stream& stream, const std::string& origin);

  // The record that has raised it, or null.
  RecordPtr record() const;
  void set(RecordPtr record);

 private:
  mutable std::mutex mutex_;
  RecordPtr record_;
};

}  // namespace npusim
