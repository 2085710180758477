// What the runtime tells checked mode: see Note [Happens-before]. Call these only if it is enabled.
#pragma once

#include "sim/check/clock.h"
#include "sim/check/region.h"
#include "sim/check/report.h"

namespace npusim {
class Stream;
}

namespace npusim::check {

struct Touch {
  Touch(const Span& span, bool writes) : allocation(span.allocation), region(span), writes(writes) {}
  Touch(const Span& span, const at::Tensor& view, bool writes)
      : allocation(span.allocation), region(span, view), writes(writes) {}

  std::shared_ptr<Allocation> allocation;  // null for memory that is not tracked
  Region region;
  bool writes;
};

// Throws, and records nothing, if the work races with earlier work. With no stream, the host does it and waits.
OperationPtr submit(std::string name, Stream* stream, c10::ArrayRef<Touch> touches);

// A place among all work, in the order of submission.
uint64_t next_number();

// What an event that is recorded on the stream now stands for.
Clock work_so_far(Stream& stream);

void stream_waits(Stream& stream, const Clock& event);
void host_waited(const Clock& finished);
void thread_queried(const Clock& finished);

// An allocator's query, which orders nothing but the reuse of one block.
void allocator_queried(const Clock& finished, const Span& block);

// This thread has shown itself to be more than a watchdog: see Note [Queries and pinned memory].
void note_working_thread();

}  // namespace npusim::check
