#include "sim/runtime/shared_event.h"

#include "sim/runtime/cards.h"
#include "sim/runtime/shared_region.h"

namespace npusim {
namespace {

// Records are numbered from 1. Those on different streams may arrive in any order.
struct EventState {
  uint64_t latest;
  int recorder;
  std::array<std::atomic<uint64_t>, 1024> arrivals;

  std::atomic<uint64_t>& arrival_of(uint64_t number) { return arrivals[number % arrivals.size()]; }
};

std::optional<Record::Arrival> look_for_arrival(const SharedRegion& region, uint64_t number, int recorder) {
  const auto has_arrived = [&] { return region.state<EventState>().arrival_of(number) >= number; };
  if (!has_arrived() && is_alive(recorder)) return std::nullopt;
  Record::Arrival arrival{std::chrono::steady_clock::now(), nullptr};
  if (!has_arrived()) {
    arrival.failure = std::make_shared<Failure>(
        Error(ACL_ERROR_RT_DRV_INTERNAL_ERROR,
              c10::str("process ", recorder, " recorded an event, and ended before its stream had reached it")));
  }
  return arrival;
}

}  // namespace

SharedEvent::SharedEvent() : region_(SharedRegion::create(SharedRegion::Content::kEvent, 0)) {}

SharedEvent::SharedEvent(std::string_view key) : region_(SharedRegion::open(SharedRegion::Content::kEvent, key)) {}

std::string SharedEvent::key() const {
  return region_->key();
}

void SharedEvent::publish(const RecordPtr& record) {
  record->await_admission();
  const std::lock_guard lock(*region_);
  auto& state = region_->state<EventState>();
  record_ = record;
  number_ = ++state.latest;
  state.recorder = getpid();
  notify(&Observer::mark_sent, record->mark, *region_);
  record->on_arrival([region = region_, number = number_] {
    std::atomic<uint64_t>& arrival = region->state<EventState>().arrival_of(number);
    arrival = std::max(arrival.load(), number);
  });
}

RecordPtr SharedEvent::latest() {
  const std::lock_guard lock(*region_);
  const auto& state = region_->state<EventState>();
  if (std::exchange(number_, state.latest) == state.latest) return record_;
  record_ = std::make_shared<Record>([region = region_, number = number_, recorder = state.recorder] {
    return look_for_arrival(*region, number, recorder);
  });
  notify(&Observer::mark_received, record_->mark, *region_);
  return record_;
}

}  // namespace npusim
