// Functions of the client's that a stream calls in their turn.
#include <thread>

#include "sim/runtime/stream.h"

namespace npusim {
namespace {

// It may take the GIL or call the runtime, so it runs on the stream's own thread.
class HostFunction final : public Work {
 public:
  HostFunction(void (*function)(void*), void* data) : function_(function), data_(data) {}

  Kind kind() const override { return Kind::kHostFunction; }
  std::string name() const override { return "a host function"; }
  Mark* marks() const override { return &before_; }
  bool may_block() const override { return true; }

  void run(Stream*) override {
    notify(&Observer::host_waited, before_);
    function_(data_);
  }

 private:
  void (*const function_)(void*);
  void* const data_;
  mutable Mark before_;
};

aclError launch_on_host(const char* call, void (*function)(void*), void* data, aclrtStream stream) {
  return entry(call, [&] {
    SIM_CHECK_POINTER(function);
    stream_for_work(stream)->submit(make_work<HostFunction>(function, data));
  });
}

}  // namespace

SIM_EXPORT aclError aclrtLaunchHostFunc(aclrtStream stream, void (*function)(void*), void* data) {
  return launch_on_host(__func__, function, data, stream);
}

SIM_EXPORT aclError aclrtLaunchCallback(void (*function)(void*), void* data, int /*blocks*/, aclrtStream stream) {
  return launch_on_host(__func__, function, data, stream);
}

// On a card, callbacks run on a thread that the client subscribes and that calls aclrtProcessReport. Here it only
// idles.
SIM_EXPORT aclError aclrtSubscribeReport(uint64_t /*thread*/, aclrtStream stream) {
  return entry(__func__, [&] { find_stream(stream); });
}

SIM_EXPORT aclError aclrtUnSubscribeReport(uint64_t /*thread*/, aclrtStream stream) {
  return entry(__func__, [&] { find_stream(stream); });
}

SIM_EXPORT aclError aclrtProcessReport(int32_t milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds < 0 ? 100 : milliseconds));
  return ACL_SUCCESS;
}

}  // namespace npusim
