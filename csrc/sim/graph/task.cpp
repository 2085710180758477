#include "sim/graph/task.h"

namespace npusim::graph {
namespace {

class Replay final : public Work {
 public:
  Replay(TaskPtr task, std::shared_ptr<const Occasion> occasion)
      : task_(std::move(task)), occasion_(std::move(occasion)) {}

  // An update may still arrive while the stream holds this.
  bool is_ready() override {
    version_ = task_->version();
    return true;
  }

  Kind kind() const override { return work().kind(); }
  Place place() const override { return occasion_->place; }
  Work& subject() override { return work(); }
  const Recording* recording() const override { return &version_->recording; }
  bool is_conditional() const override { return !occasion_->conditions.empty(); }
  Touches touches() const override { return work().touches(); }
  Mark* marks() const override { return work().marks(); }
  bool may_block() const override { return work().may_block(); }
  void admitted() override { work().admitted(); }
  void fail(const Error& error) override { work().fail(error); }

  std::string name() const override {
    return c10::str(work().name(), " of a graph (captured", version_->recording.place.site(), ")");
  }

  void run(Stream* stream) override {
    const auto holds = [](const Span& flag) {
      return std::any_of(flag.bytes, flag.bytes + flag.size, std::identity());
    };
    if (std::ranges::all_of(occasion_->conditions, holds)) work().run(stream);
  }

 private:
  Work& work() const { return *version_->work; }

  const TaskPtr task_;
  const std::shared_ptr<const Occasion> occasion_;
  std::shared_ptr<const Task::Version> version_;
};

}  // namespace

Task::Task(Work::Ptr work) {
  Recording recording{work->place()};
  for (Observer* observer : observers()) {
    if (Note note = observer->recording(*work)) recording.notes[observer] = std::move(note);
  }
  version_ = std::make_shared<Version>(std::move(work), std::move(recording));
}

void Task::replace_with(const Task& other) {
  auto fresh = other.version();
  const std::lock_guard lock(lock_);
  version_.swap(fresh);
}

std::shared_ptr<const Task::Version> Task::version() const {
  const std::lock_guard lock(lock_);
  return version_;
}

std::string Task::name() const {
  return version()->work->name();
}

Work::Ptr replay_of(TaskPtr task, std::shared_ptr<const Occasion> occasion) {
  return make_work<Replay>(std::move(task), std::move(occasion));
}

}  // namespace npusim::graph
