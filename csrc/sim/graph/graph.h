// Note [A replay submits what was recorded]
// Each stream that takes part in a capture becomes a lane. A replay submits the recorded work again, in the order of
// the capture: the first lane's to the stream that it is given, and the others' to streams that the graph owns, with
// events between them as in the capture. So observers judge a replay as they judge any other work.
#pragma once

#include <map>

#include "sim/graph/task.h"
#include "sim/runtime/record.h"

namespace npusim::graph {

// Tasks that an update can replace.
using Group = std::vector<TaskPtr>;

class Graph final : public Capture, public std::enable_shared_from_this<Graph> {
 public:
  explicit Graph(int device) : device_(device) {}
  ~Graph() override;

  void begin(const std::shared_ptr<Stream>& origin, aclmdlRICaptureMode mode);

  // The capture is over even if this throws.
  void end(Stream& origin);
  void abandon();

  void replay(Stream& stream);

  void begin_group(Stream& stream);
  std::shared_ptr<Group> end_group(Stream& stream);

  // Adds a graph that is still to be captured, and whose work runs only if the bytes of `condition` are not all zero.
  std::shared_ptr<Graph> add_branch(Stream& stream, Span condition);

  // For each task, its lane and its name.
  std::vector<std::pair<size_t, std::string>> listing();

  Work::Ptr take(Stream& stream, Work::Ptr work) override;
  void add_step(Stream& stream, Step step) override;
  Point point_on(Stream& stream) override;

  aclmdlRI handle = nullptr;
  std::vector<std::function<void()>> when_destroyed;

 private:
  enum class State { kNew, kCapturing, kReady, kFailed };

  struct Lane {
    std::shared_ptr<Stream> stream;    // the client's during the capture, and afterwards the graph's own
    std::vector<size_t> follows = {};  // for each lane, how much of its work comes before this one's next
    std::string site = {};             // of its latest work
    std::shared_ptr<Group> group = {};
  };

  // It is one of these three.
  struct Node {
    size_t lane;
    TaskPtr task = {};
    Step step = {};
    std::shared_ptr<Graph> branch = {};
  };

  size_t lane_of(const Stream& stream) const;
  void add_work(Node node);
  void join(const std::shared_ptr<Stream>& waiter, const std::vector<size_t>& point, Step wait);
  void release_streams();
  void submit(Stream& stream, const std::shared_ptr<const Occasion>& occasion);

  const int device_;
  std::mutex mutex_;
  State state_ = State::kNew;
  std::optional<CaptureScope> scope_;
  std::vector<Lane> lanes_;
  std::vector<Node> nodes_;
  Span condition_;
};

}  // namespace npusim::graph
