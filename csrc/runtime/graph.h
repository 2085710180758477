// Records the work of some streams once, and runs it again with one call.
#pragma once

#include <c10/core/Allocator.h>

#include "runtime/capture.h"

#pragma GCC visibility push(default)
namespace npu {

class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  ~Graph();

  // Captures the current stream. Its allocations come from `pool`, or with {0, 0} from a new one.
  void capture_begin(c10::MempoolId_t pool, aclmdlRICaptureMode mode);
  void capture_end();

  // On the current stream.
  void replay();

  // Gives up the graph and its share of the pool. It can then capture again.
  void reset();

  c10::MempoolId_t pool() const;
  void debug_dump(const std::string& path) const;

 private:
  enum class State { kEmpty, kCapturing, kReady };

  void expect_ready(const char* action) const;
  aclError stop_capturing();

  State state_ = State::kEmpty;
  std::optional<c10::Stream> stream_;
  c10::MempoolId_t pool_;
  std::shared_ptr<Capture> capture_;
};

// The work that a stream is given between these two can later be replaced, by giving it again between the next two.
void begin_task_group(c10::Stream stream);
aclrtTaskGrp end_task_group(c10::Stream stream);
void begin_task_update(c10::Stream stream, aclrtTaskGrp group);
void end_task_update(c10::Stream stream);

}  // namespace npu
#pragma GCC visibility pop
