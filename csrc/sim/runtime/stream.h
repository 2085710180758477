// Note [Streams run work inline]
// Work runs on the calling thread whenever nothing is ahead of it. Only work that can block, such as a collective or a
// wait for an unfinished event, starts a queue and a thread, and later work lines up behind it until the queue drains.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "sim/check/clock.h"
#include "sim/runtime/entry.h"

namespace npusim {

// Work that failed. It follows events to the streams that wait on them, so whoever first synchronises with anything
// that depended on the work learns of it, and only they.
struct Failure {
  explicit Failure(Error error) : error(std::move(error)) {}
  Error error;
  std::atomic<bool> reported{false};
};

void report_once(const std::shared_ptr<Failure>& failure);

class Stream : public std::enable_shared_from_this<Stream> {
 public:
  explicit Stream(int device);

  int device() const { return device_; }

  // For checked mode.
  check::Timeline& timeline() { return timeline_; }
  std::string name() const;
  void set_name(std::string name);

  // Runs work that does not block. If it runs at once and fails, that is thrown here as well.
  template <class Work>
  void run(Work&& work) {
    std::unique_lock lock(mutex_);
    if (pending_ != 0) [[unlikely]] {
      return enqueue_locked([work = std::make_shared<std::decay_t<Work>>(std::forward<Work>(work))] { (*work)(); });
    }
    try {
      work();
    } catch (...) {
      throw record_failure()->error;
    }
  }

  // Queues work that may block.
  void enqueue(std::function<void()> work);

  // The failure that the next synchronisation would report, and two ways to set it: from the exception being handled,
  // or from another stream.
  std::shared_ptr<Failure> failure() const;
  std::shared_ptr<Failure> record_failure();
  void inherit(const std::shared_ptr<Failure>& failure);

  bool idle();

  // Waits for the work queued so far; a negative timeout means for ever. False if time ran out.
  bool drain(int milliseconds = -1);

  // Drains, then throws the first failure that has not been reported.
  void synchronize(int milliseconds = -1);

 private:
  void enqueue_locked(std::function<void()> work);
  void serve();
  bool wait_for_queue(int milliseconds);

  const int device_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;
  size_t pending_ = 0;  // queued or running on the thread
  uint64_t finished_ = 0;
  bool serving_ = false;
  mutable std::mutex failure_mutex_;
  std::shared_ptr<Failure> failure_;
  std::string name_;  // under failure_mutex_, which is never held for long
  check::Timeline timeline_;
};

// The stream behind a handle, null being the current device's default.
std::shared_ptr<Stream> find_stream(aclrtStream handle);

// The same, and it must belong to the current device.
std::shared_ptr<Stream> stream_for_work(aclrtStream handle);

void destroy_streams(int device);

}  // namespace npusim
