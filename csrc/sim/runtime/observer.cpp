#include "sim/runtime/observer.h"

#include <mutex>

namespace npusim {

void add_observer(Observer& observer) {
  static constinit std::mutex mutex;
  const std::lock_guard lock(mutex);
  detail::g_observers.at(detail::g_observer_count) = &observer;
  ++detail::g_observer_count;
}

}  // namespace npusim
