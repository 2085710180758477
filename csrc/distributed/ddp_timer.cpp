// The clock behind DDP's logging data. Without one, DDP warns.
#include <torch/csrc/distributed/c10d/reducer_timer.hpp>

#include "runtime/event.h"
#include "runtime/stream.h"

namespace c10d {
namespace {

class NpuTimer final : public Timer {
 public:
  explicit NpuTimer(c10::Device device) : device_(device.index()) {}

  void record(Event moment) override {
    Timer::record(moment);
    events_.insert_or_assign(moment, npu::Event::recorded_on(npu::current_stream(device_), /*timed=*/true));
  }

  std::optional<int64_t> measureDifference(Event start, Event end) override {
    if (!events_.contains(start) || !events_.contains(end)) return std::nullopt;
    const float milliseconds = events_.at(start).milliseconds_until(events_.at(end));
    // A moment that was not reached in this iteration still holds the last one's time.
    return milliseconds < 0 ? std::nullopt : std::optional(static_cast<int64_t>(milliseconds * 1e6));
  }

 private:
  const c10::DeviceIndex device_;
  std::map<Event, npu::Event> events_;
};

C10_REGISTER_TYPED_CLASS(TimerRegistry, c10::kPrivateUse1, NpuTimer)

}  // namespace
}  // namespace c10d
