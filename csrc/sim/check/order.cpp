#include "sim/check/order.h"

#include "sim/check/history.h"
#include "sim/check/mode.h"
#include "sim/check/pinned.h"
#include "sim/check/python.h"
#include "sim/runtime/stream.h"

namespace npusim::check {
namespace {

thread_local bool t_works = false;
std::atomic<uint64_t> g_submitted{0};

std::string describe_race(const History::Conflict& earlier, const Operation& later, const Touch& touch) {
  const std::vector<std::string> details{
      c10::str(earlier.wrote ? "written" : "read", " by ", earlier.operation->describe()),
      c10::str(touch.writes ? "written" : "read", " by ", later.describe())};
  if (later.stream.empty() && touch.allocation->device == kHost) {
    return format_report(kUnfinishedCopy, details, kUnfinishedCopyFix);
  }
  const char* fix =
      later.stream.empty() ? "synchronize the stream before a blocking copy."
      : earlier.operation->name.starts_with("Hccl")
          ? "call wait() on the collective's Work before its tensors are used."
          : "make the later stream wait for the earlier, with wait_stream() or an event. If the tensor was freed in "
            "between, call record_stream() on it first.";
  return format_report("race: two streams touch the same bytes, and nothing orders them", details, fix);
}

}  // namespace

OperationPtr submit(std::string name, Stream* stream, c10::ArrayRef<Touch> touches) {
  t_works = true;
  const auto operation =
      std::make_shared<const Operation>(std::move(name), stream ? stream->name() : "", user_site(), next_number());
  const auto held = lock();
  const Clock clock = stream ? stream->timeline().catch_up() : thread_clock();
  for (const Touch& touch : touches) {
    if (!touch.allocation) continue;
    if (const auto conflict = touch.allocation->history->find_conflict(touch.region, touch.writes, clock)) {
      throw Error(ACL_ERROR_RT_AICORE_EXCEPTION, describe_race(*conflict, *operation, touch));
    }
  }
  if (!stream) return operation;
  const Stamp stamp = stream->timeline().advance();
  for (const Touch& touch : touches) {
    if (!touch.allocation) continue;
    touch.allocation->history->add(touch.region, touch.writes, stamp, operation);
    if (touch.allocation->device == kHost) protect_pinned(touch.allocation, touch.region.begin, touch.region.end());
  }
  return operation;
}

uint64_t next_number() {
  return ++g_submitted;
}

Clock work_so_far(Stream& stream) {
  const auto held = lock();
  Clock clock = thread_clock();
  clock.join(stream.timeline().clock());
  return clock;
}

void stream_waits(Stream& stream, const Clock& event) {
  const auto held = lock();
  stream.timeline().catch_up();
  stream.timeline().wait_for(event);
}

void host_waited(const Clock& finished) {
  const auto held = lock();
  host_clock().join(finished);
  release_pinned(host_clock());
}

void thread_queried(const Clock& finished) {
  const auto held = lock();
  note_query(finished);
  if (t_works) release_pinned(finished);
}

void allocator_queried(const Clock& finished, const Span& block) {
  if (!block.allocation) return;
  const auto held = lock();
  block.allocation->history->forget(finished, block.offset(), block.offset() + block.size);
  if (block.allocation->device == kHost) protect_pinned(block.allocation, block.offset(), block.offset() + block.size);
}

void note_working_thread() {
  t_works = true;
}

}  // namespace npusim::check
