// What takes a stream's work in its place: a graph that is being captured, or an update of one.
#pragma once

#include "sim/runtime/work.h"

namespace npusim {

class Recorder {
 public:
  // Does at each replay, on the stream that stands for the recorded one, what a call would have done.
  using Step = std::function<void(Stream&)>;

  // Makes a stream wait for a point of the capture, and so take part in it. Once the capture is over it does nothing.
  using Point = std::function<void(const std::shared_ptr<Stream>&)>;

  virtual ~Recorder() = default;

  // Gives back work that it does not want.
  virtual Work::Ptr take(Stream& stream, Work::Ptr work) = 0;
};

class Capture : public Recorder {
 public:
  virtual void add_step(Stream& stream, Step step) = 0;
  virtual Point point_on(Stream& stream) = 0;
};

// Note [Capture modes]
// A call that makes the host wait for the device cannot be recorded. A capture forbids such calls on its own thread
// unless it is relaxed, and on all threads if it is global. A thread may opt out by exchanging its own mode.
class CaptureScope {
 public:
  explicit CaptureScope(aclmdlRICaptureMode mode);
  CaptureScope(const CaptureScope&) = delete;
  ~CaptureScope();
};

bool is_any_capture_underway();

// Throws if a capture forbids this thread a blocking call.
void expect_no_capture(std::string_view what);

}  // namespace npusim
