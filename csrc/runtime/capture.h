// Which streams are being captured in a graph, for the code that has to behave differently then.
#pragma once

#include <c10/core/Storage.h>
#include <c10/core/Stream.h>

#include <map>
#include <mutex>

#include "ascend/acl.h"

#pragma GCC visibility push(default)
namespace npu {

// What a graph keeps, or does, for the code that it has captured.
struct Capture {
  struct Participant {
    virtual ~Participant() = default;
    virtual void capture_ended() = 0;
    virtual void before_replay(c10::Stream stream) = 0;
  };

  aclmdlRI handle = nullptr;
  std::mutex mutex;
  std::vector<c10::Storage> kept;
  std::map<const void*, std::unique_ptr<Participant>> participants;
};

// The capture that the stream takes part in, or null. With none underway this costs one load.
std::shared_ptr<Capture> capture_of(c10::Stream stream);

void add_capture(std::shared_ptr<Capture> capture);
void remove_capture(const std::shared_ptr<Capture>& capture);

// While this lives the thread may make calls, such as aclrtMalloc, that a capture would otherwise forbid.
class RelaxedCapture {
 public:
  RelaxedCapture();
  RelaxedCapture(const RelaxedCapture&) = delete;
  ~RelaxedCapture();

 private:
  std::optional<aclmdlRICaptureMode> previous_;
};

}  // namespace npu
#pragma GCC visibility pop
