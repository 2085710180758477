#include "runtime/memory_history.h"

#include <c10/util/ApproximateClock.h>

#include <deque>
#include <mutex>

#include "runtime/lifetime.h"

namespace npu::memory_history {
namespace {

struct State {
  std::mutex mutex;
  Options options;
  std::array<std::deque<Entry>, kMaxDevices> entries;
};

State& state() {
  static auto& instance = *new State();
  return instance;
}

}  // namespace

std::atomic<bool> g_enabled{false};

void configure(const Options& options, bool clear) {
  std::lock_guard lock(state().mutex);
  state().options = options;
  if (clear || !options.keeps_entries) state().entries = {};
  g_enabled = options.keeps_entries || options.detail != Detail::NEVER;
}

Context gather(Detail detail) {
  std::unique_lock lock(state().mutex);
  const Options options = state().options;
  lock.unlock();
  return options.detail >= detail ? options.gather() : nullptr;
}

void record(c10::DeviceIndex device, const char* action, const void* address, size_t size, c10::StreamId stream,
            const Context& context) {
  std::lock_guard lock(state().mutex);
  const Options& options = state().options;
  if (!options.keeps_entries) return;
  auto& entries = state().entries[device];
  entries.push_back({action, reinterpret_cast<size_t>(address), size, stream,
                     options.detail >= Detail::ALLOC ? context : nullptr, c10::getTime() / 1000});
  while (entries.size() > options.max_entries) entries.pop_front();
}

std::vector<Entry> entries(c10::DeviceIndex device) {
  std::lock_guard lock(state().mutex);
  return {state().entries[device].begin(), state().entries[device].end()};
}

}  // namespace npu::memory_history
