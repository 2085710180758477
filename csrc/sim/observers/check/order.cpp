#include "sim/observers/check/order.h"

#include "sim/observers/check/mode.h"
#include "sim/observers/check/notes.h"
#include "sim/observers/check/pinned.h"

namespace npusim::check {
namespace {

std::atomic<uint64_t> g_submitted{0};

// A client that does not show its blocks leaves one sign: a new tensor's first use is to be written.
bool seems_reused(const Operation& earlier, const Touch& touch) {
  const auto& blocks = blocks_of(*touch.span.allocation);
  const auto above = blocks.upper_bound(touch.span.offset());
  return above == blocks.begin() ? touch.access == Access::kWrite : std::prev(above)->second > earlier.number;
}

std::string describe_race(const History::Conflict& earlier, const Operation& later, const Touch& touch) {
  const std::vector<std::string> details{
      c10::str(earlier.wrote ? "written" : "read", " by ", earlier.operation->describe()),
      c10::str(writes(touch.access) ? "written" : "read", " by ", later.describe())};
  if (later.stream.empty() && touch.span.allocation->device == kHost) {
    return format_report(kUnfinishedCopy, details, kUnfinishedCopyFix);
  }
  const char* fix =
      later.stream.empty() ? "synchronize the stream before a blocking copy."
      : earlier.operation->name.starts_with("Hccl")
          ? "call wait() on the collective's Work before its tensors are used."
      : seems_reused(*earlier.operation, touch)
          ? "call record_stream() on a tensor that another stream uses, before it is freed: its memory may go to a "
            "new tensor at once. If nothing was freed, make the later stream wait for the earlier."
          : "make the later stream wait for the earlier, with wait_stream() or an event. If the tensor was freed in "
            "between, call record_stream() on it first.";
  return format_report("race: two streams touch the same bytes, and nothing orders them", details, fix);
}

}  // namespace

OperationPtr admit(const Work& work, Stream* stream, c10::ArrayRef<Touch> touches) {
  c10::SmallVector<std::pair<const Touch*, Region>, 8> tracked;
  for (const Touch& touch : touches) {
    if (touch.span.allocation) tracked.emplace_back(&touch, Region(touch));
  }
  std::string name = work.name(), site = work.site();

  const auto held = lock();
  const auto operation = std::make_shared<const Operation>(std::move(name), stream ? note_of(*stream).name : "",
                                                           std::move(site), next_number());
  const Clock clock = stream ? note_of(*stream).timeline.catch_up() : thread_clock();
  for (const auto& [touch, region] : tracked) {
    if (const auto conflict = history_of(*touch->span.allocation).find_conflict(region, writes(touch->access), clock)) {
      throw Error(ACL_ERROR_RT_AICORE_EXCEPTION, describe_race(*conflict, *operation, *touch));
    }
  }
  if (!stream) return operation;
  const Stamp stamp = note_of(*stream).timeline.advance();
  for (const auto& [touch, region] : tracked) {
    const auto& allocation = touch->span.allocation;
    history_of(*allocation).add(region, writes(touch->access), stamp, operation);
    if (allocation->device == kHost) protect_pinned(allocation, region.begin, region.end());
  }
  return operation;
}

uint64_t next_number() {
  return ++g_submitted;
}

}  // namespace npusim::check
