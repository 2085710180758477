// A piece of work that a graph has recorded.
#pragma once

#include "sim/base/spin_lock.h"
#include "sim/runtime/stream.h"

namespace npusim::graph {

class Task {
 public:
  explicit Task(Work::Ptr work);

  // For an update. Replays that have been admitted keep the old work.
  void replace_with(const Task& other);

  std::string name() const;

  struct Version {
    Work::Ptr work;
    Recording recording;
  };

  std::shared_ptr<const Version> version() const;

 private:
  mutable SpinLock lock_;
  std::shared_ptr<const Version> version_;
};

using TaskPtr = std::shared_ptr<Task>;

// What one replay of a part of a graph shares: the user's line, and the conditions that must all be true.
struct Occasion {
  Place place;
  std::vector<Span> conditions = {};
};

// Work that runs the task once.
Work::Ptr replay_of(TaskPtr task, std::shared_ptr<const Occasion> occasion);

}  // namespace npusim::graph
