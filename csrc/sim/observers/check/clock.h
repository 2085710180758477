// Note [Happens-before]
// Work is judged when it is submitted, by vector clocks and never by what has run, so the verdict does not depend on
// timing. Each stream counts its work, and an event carries a stream's clock to those that wait for it. All host
// threads share one clock, which a synchronisation advances. A successful query advances only a clock of the querying
// thread, since whether it succeeds is a matter of timing: a watchdog that polls must not hide a bug.
//
// Everything here needs check::lock().
#pragma once

#include <c10/util/SmallVector.h>

#include <cstdint>
#include <vector>

namespace npusim::check {

// One piece of work: the `tick`th on a stream.
struct Stamp {
  uint32_t stream = 0;
  uint64_t tick = 0;
};

class Clock {
 public:
  bool covers(Stamp stamp) const { return stamp.stream < ticks_.size() && ticks_[stamp.stream] >= stamp.tick; }
  void include(Stamp stamp);
  void join(const Clock& other);

  // The latest that it covers on each stream.
  std::vector<Stamp> stamps() const;

 private:
  c10::SmallVector<uint64_t, 6> ticks_;
};

// What every thread has waited for.
Clock& host_clock();

// That, and what this thread's queries have shown to be finished.
Clock thread_clock();

// What any thread's queries have shown.
const Clock& queried_clock();

void note_query(const Clock& finished);

// For a stream of another process.
uint32_t new_stream_number();

// A stream's place in the order. Its constructor and destructor take the lock themselves.
class Timeline {
 public:
  Timeline();
  Timeline(const Timeline&) = delete;
  ~Timeline();

  // What comes before anything that this thread submits now.
  const Clock& catch_up();

  Stamp advance();
  void wait_for(const Clock& event) { clock_.join(event); }
  const Clock& clock() const { return clock_; }

 private:
  Stamp last_;
  Clock clock_;
};

}  // namespace npusim::check
