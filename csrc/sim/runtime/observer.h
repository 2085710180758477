// Note [Observers]
// The modes, fault injection and the guards watch the runtime through this interface, and the runtime knows none of
// them. With no observer, each notification costs one load.
#pragma once

#include <c10/util/FunctionRef.h>

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace npusim {

class SharedRegion;
class Stream;
class Work;
struct Allocation;
struct Span;
struct Touch;

// What an observer keeps on one of the runtime's objects. Nothing else looks inside.
using Note = std::shared_ptr<void>;

// A point in a stream's work, such as the one at which an event was recorded.
struct Mark {
  Note note;
};

// A client's caching allocator has handed out, or taken back, a block of one of its allocations.
struct BlockEvent {
  const void* address;
  size_t size;                     // of a new block
  const char* location = nullptr;  // null if it is happening now, on this thread
  bool is_in_backward = false;
  bool has_grad_mode = false;
  int device = 0;  // of an event that is past
};

// Bytes of an allocation that other processes have too: see Note [Shared regions].
struct SharedPart {
  size_t offset;
  std::shared_ptr<SharedRegion> region;
  bool is_imported;
};

class Observer {
 public:
  // Is called when the work's turn comes, and runs it by calling `run`, or skips it. If it throws before that, the work
  // fails instead of running.
  using Run = c10::function_ref<void()>;
  using Around = std::function<void(Run run)>;

  virtual ~Observer() = default;

  // These three may throw, to refuse the call. With no stream, the host does the work and waits.
  virtual Around submitting(Work&, Stream*) { return {}; }
  virtual void using_device(int) {}
  virtual void allocating() {}

  virtual void allocated(Allocation&) {}
  virtual void freed(const Allocation&) {}
  virtual void explain_invalid_access(const void* /*pointer*/, std::vector<std::string>& /*details*/) {}

  virtual void block_allocated(const BlockEvent&) {}
  virtual void block_freed(const BlockEvent&) {}

  // The work goes into a graph, which keeps the note with it.
  virtual Note recording(const Work&) { return nullptr; }

  // Before a capture begins or ends and before a replay, and then after a replay has been submitted. No lock is held,
  // and these may throw.
  virtual void using_graph() {}
  virtual void replay_submitted() {}

  // See Note [What a kernel touches]. `used` is null if the kernel has not said. This may throw, to fail the kernel.
  virtual bool wants_kernel_accesses() const { return false; }
  virtual void kernel_ended(const Work&, Stream&, const std::vector<Touch>* /*used*/) {}

  virtual void created(Stream&) {}
  virtual void marked(Mark&, Stream&) {}
  virtual void host_waited(const Mark&) {}
  virtual void host_queried(const Mark&) {}

  // An allocator's query, which orders nothing but the reuse of one block.
  virtual void allocator_queried(const Mark&, const Span& /*block*/) {}

  // A part stays shared until the allocation is freed, unless it is unmapped.
  virtual void shared(Allocation&, const SharedPart&) {}
  virtual void unshared(Allocation&, size_t /*offset*/) {}

  // A mark goes to other processes through an event, which is locked.
  virtual void mark_sent(const Mark&, SharedRegion& /*event*/) {}
  virtual void mark_received(Mark&, SharedRegion& /*event*/) {}
};

namespace detail {
inline std::array<Observer*, 12> g_observers;
inline std::atomic<size_t> g_observer_count{0};
}  // namespace detail

// An observer stays for the life of the process.
void add_observer(Observer& observer);

inline std::span<Observer* const> observers() {
  return {detail::g_observers.data(), detail::g_observer_count.load(std::memory_order_acquire)};
}

template <class... Parameters, class... Arguments>
void notify(void (Observer::*event)(Parameters...), Arguments&&... arguments) {
  for (Observer* observer : observers()) (observer->*event)(arguments...);
}

}  // namespace npusim
