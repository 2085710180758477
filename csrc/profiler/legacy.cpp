// What torch.autograd.profiler needs without Kineto. It puts a pair of events around each ATen op.
#include <c10/core/DeviceGuard.h>
#include <c10/util/ApproximateClock.h>
#include <torch/csrc/profiler/stubs/base.h>

#include "runtime/device.h"
#include "runtime/event.h"
#include "runtime/stream.h"

namespace npu::profiler {
namespace {

using torch::profiler::impl::ProfilerVoidEventStub;

struct Stubs final : torch::profiler::impl::ProfilerStubs {
  bool enabled() const override { return true; }

  void record(c10::DeviceIndex* device, ProfilerVoidEventStub* event, int64_t* host_time) const override {
    if (device) *device = current_device();
    if (host_time) *host_time = c10::getTime();
    *event = std::make_shared<Event>(Event::recorded_on(current_stream(), /*timed=*/true));
  }

  float elapsed(const ProfilerVoidEventStub* start, const ProfilerVoidEventStub* end) const override {
    return 1000 * static_cast<Event*>(start->get())->milliseconds_until(*static_cast<Event*>(end->get()));
  }

  void onEachDevice(std::function<void(int)> visit) const override {
    for (c10::DeviceIndex device = 0; device < device_count(); ++device) {
      const c10::DeviceGuard guard({kNPU, device});
      visit(device);
    }
  }

  void synchronize() const override { synchronize_device(current_device()); }

  // These are for an external tool's ranges, and there is no such tool.
  void mark(const char*) const override {}
  void rangePush(const char*) const override {}
  void rangePop() const override {}
};

[[maybe_unused]] const bool kRegistered = [] {
  torch::profiler::impl::registerPrivateUse1Methods(new Stubs());
  return true;
}();

}  // namespace
}  // namespace npu::profiler
