#include "sim/observers/check/clock.h"

#include <torch/csrc/autograd/graph_task.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "sim/observers/check/mode.h"

namespace npusim::check {
namespace {

struct Clocks {
  Clock host;
  Clock queried;
  Clock queried_by_the_program;
  uint32_t streams = 0;
  std::vector<Stamp> ended;  // the last work of each destroyed stream
};

// A client may call in after its thread's destructors have run, so the clock is held by a plain pointer.
thread_local Clock* t_queried = nullptr;

struct QueriedOwner {
  ~QueriedOwner() { delete std::exchange(t_queried, nullptr); }
};

// The main thread and autograd's take turns, so each knows what the others have queried.
Clock* own_queries() {
  thread_local const bool is_main = gettid() == getpid();
  const bool is_the_program = is_main || torch::autograd::get_current_graph_task_id() >= 0;
  return is_the_program ? &global<Clocks>().queried_by_the_program : t_queried;
}

}  // namespace

void Clock::include(Stamp stamp) {
  if (stamp.stream >= ticks_.size()) ticks_.resize(stamp.stream + 1);
  ticks_[stamp.stream] = std::max(ticks_[stamp.stream], stamp.tick);
}

void Clock::join(const Clock& other) {
  for (uint32_t stream = other.ticks_.size(); stream-- > 0;) include({stream, other.ticks_[stream]});
}

std::vector<Stamp> Clock::stamps() const {
  std::vector<Stamp> latest;
  for (uint32_t stream = 0; stream < ticks_.size(); ++stream) {
    if (ticks_[stream]) latest.push_back({stream, ticks_[stream]});
  }
  return latest;
}

uint32_t new_stream_number() {
  return global<Clocks>().streams++;
}

Clock& host_clock() {
  return global<Clocks>().host;
}

Clock thread_clock() {
  Clock clock = host_clock();
  if (const Clock* queried = own_queries()) clock.join(*queried);
  return clock;
}

const Clock& queried_clock() {
  return global<Clocks>().queried;
}

void note_query(const Clock& finished) {
  thread_local const QueriedOwner owner;
  if (!own_queries()) t_queried = new Clock();
  own_queries()->join(finished);
  global<Clocks>().queried.join(finished);
}

// A new stream continues the count of one that has ended and been waited for, so clocks do not grow for ever.
Timeline::Timeline() {
  const auto held = lock();
  auto& clocks = global<Clocks>();
  const auto spare = std::ranges::find_if(clocks.ended, [&](Stamp s) { return !s.tick || clocks.host.covers(s); });
  if (spare == clocks.ended.end()) {
    last_.stream = clocks.streams++;
  } else {
    last_ = *spare;
    clocks.ended.erase(spare);
  }
}

Timeline::~Timeline() {
  const auto held = lock();
  global<Clocks>().ended.push_back(last_);
}

const Clock& Timeline::catch_up() {
  clock_.join(host_clock());
  if (const Clock* queried = own_queries()) clock_.join(*queried);
  return clock_;
}

Stamp Timeline::advance() {
  ++last_.tick;
  clock_.include(last_);
  return last_;
}

}  // namespace npusim::check
