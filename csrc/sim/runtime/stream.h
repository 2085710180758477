// Note [Streams run work inline]
// Work runs on the calling thread whenever nothing is ahead of it. Only work that can block, such as a collective or a
// wait for an unfinished event, starts a queue and a thread, and later work lines up behind it until the queue drains.
//
// Note [A failure is reported once]
// Work that fails on the caller's thread fails that call. Any other failure waits for a synchronisation, and is a bug
// if the program ends without one.
//
// Note [Held streams]
// A wait for an external event may be submitted before the event's record. That stream then holds the wait, and all
// that follows, until the record is submitted. So observers always see a record before its waits, and before what they
// guard.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "sim/base/entry.h"
#include "sim/runtime/failure.h"
#include "sim/runtime/recorder.h"

namespace npusim {

// For a thread that submits under a lock. While this lives, a full queue takes its work and does not make it wait,
// since that wait calls into Python.
class Overfilling {
 public:
  Overfilling();
  Overfilling(const Overfilling&) = delete;
  ~Overfilling();

  static bool is_allowed();
};

class Stream : public std::enable_shared_from_this<Stream> {
 public:
  explicit Stream(int device) : device_(device) {}

  int device() const { return device_; }

  // The one way in. It waits while the queue is full.
  void submit(Work::Ptr work);

  // Waits as submit() would, before a thread takes a lock under which it submits.
  void make_room();

  // The point that the work submitted so far has reached.
  Mark mark();

  // The failure that the next synchronisation would report. One that is already there is not replaced.
  std::shared_ptr<Failure> failure() const;
  void inherit(const std::shared_ptr<Failure>& failure);

  bool idle() const { return pending_ == 0 && !is_held_; }

  // While it has a recorder, work goes there and does not run.
  void set_recorder(std::shared_ptr<Recorder> recorder);
  std::shared_ptr<Recorder> recorder() const;
  std::shared_ptr<Capture> capture() const { return std::dynamic_pointer_cast<Capture>(recorder()); }
  void expect_no_capture() const;

  // Lets held work go on, on every stream, as far as it now can.
  static void release_held();

  // How long the host waits for a record while there is another thread that might still submit it.
  static void set_patience(std::chrono::seconds patience);

  // Waits until the stream holds nothing, as drain() does. If nothing is left that could release it, the work fails.
  bool await_release(int milliseconds = -1);

  // Waits for the work queued so far; a negative timeout means for ever. False if time ran out.
  bool drain(int milliseconds = -1);

  // Drains, then throws the first failure that has not been reported.
  void synchronize(int milliseconds = -1);

  Note note;

 private:
  using Hooks = std::vector<Observer::Around>;

  struct Queued {
    Work::Ptr work;
    Hooks hooks;
    std::unique_ptr<Place> place;  // if there is a run to tell of a failure
  };

  void admit(Work::Ptr work);
  void divert(Work::Ptr work);
  void hold(Work::Ptr work);
  static void release_ready();
  void abandon_waits();
  void wait_for_room(size_t limit);
  void enqueue(Work::Ptr work, Hooks hooks);
  void fail_later(const Error& error, const Work& work, Place place);
  void serve();

  const int device_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Queued> queue_;
  std::atomic<size_t> pending_{0};  // queued or running on the thread; changes under mutex_
  uint64_t finished_ = 0;
  bool serving_ = false;
  mutable std::mutex failure_mutex_;
  std::shared_ptr<Failure> failure_;
  std::atomic<bool> is_recording_{false};
  std::shared_ptr<Recorder> recorder_;  // under failure_mutex_

  // These change under the one lock of all held streams.
  std::atomic<bool> is_held_{false};
  std::deque<Work::Ptr> held_;
  std::chrono::steady_clock::time_point first_awaited_, last_awaited_;
};

// For a wait with no limit.
void wait_unless_interrupted(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                             c10::function_ref<bool()> is_done);

// For the calls that take no stream.
void run_on_host(Work&& work);

// The stream behind a handle, null being the current device's default.
std::shared_ptr<Stream> find_stream(aclrtStream handle);

// The same, and it must belong to the current device.
std::shared_ptr<Stream> stream_for_work(aclrtStream handle);

size_t count_streams(int device);

void destroy_streams(int device);

}  // namespace npusim
