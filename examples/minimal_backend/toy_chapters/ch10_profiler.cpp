// Chapter 10: device time. The profiler records an event before and after each op, and later asks how far apart they
// are.
#include <c10/util/ApproximateClock.h>
#include <torch/csrc/profiler/stubs/base.h>

namespace {

using Event = torch::profiler::impl::ProfilerVoidEventStub;

struct Stubs final : torch::profiler::impl::ProfilerStubs {
  bool enabled() const override { return true; }

  // A real event is queued on the stream, and takes the time when the device reaches it. The toy is never behind.
  void record(c10::DeviceIndex* device, Event* event, int64_t* host_nanoseconds) const override {
    const int64_t now = c10::getTime();
    if (device) *device = kDevice.index();
    if (host_nanoseconds) *host_nanoseconds = now;
    *event = std::make_shared<int64_t>(now);
  }

  // In microseconds.
  float elapsed(const Event* start, const Event* end) const override {
    return (*static_cast<int64_t*>(end->get()) - *static_cast<int64_t*>(start->get())) / 1000.0f;
  }

  void onEachDevice(std::function<void(int)> visit) const override { visit(kDevice.index()); }
  void synchronize() const override {}

  // These would pass ranges on to a vendor's own tool.
  void mark(const char*) const override {}
  void rangePush(const char*) const override {}
  void rangePop() const override {}
};

[[gnu::constructor]] void register_stubs() {
  torch::profiler::impl::registerPrivateUse1Methods(new Stubs());
}

}  // namespace
