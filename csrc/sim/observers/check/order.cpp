#include "sim/observers/check/order.h"

#include "sim/observers/check/mode.h"
#include "sim/observers/check/notes.h"
#include "sim/observers/check/peers.h"
#include "sim/observers/check/pinned.h"
#include "sim/runtime/copy.h"

namespace npusim::check {
namespace {

std::atomic<uint64_t> g_submitted{0};

// A client that does not show its blocks leaves one sign: a new tensor's first use is to be written.
bool seems_reused(const Operation& earlier, const Touch& touch) {
  const auto& blocks = blocks_of(*touch.span.allocation);
  const auto above = blocks.upper_bound(touch.span.offset());
  return above == blocks.begin() ? touch.access == Access::kWrite : std::prev(above)->second > earlier.number;
}

// Note [torch_npu's cast across devices]
// When a copy changes both the device and the dtype, torch_npu launches the cast on one device's stream, and leaves out
// the waits that its other copies make (copy_d2d in its CopyKernel.cpp). The program has no stream to order. This
// project's backend never gives an operator another device's memory.
bool casts_across_devices(const Operation& operation, const Stream& stream, c10::ArrayRef<Touch> touches) {
  if (operation.subject != "aclnnInplaceCopy" && operation.subject != "aclnnCast") return false;
  const auto is_remote = [&](const Touch& touch) {
    return touch.span.allocation && touch.span.allocation->device != kHost &&
           touch.span.allocation->device != stream.device();
  };
  return std::ranges::any_of(touches, is_remote);
}

const char* fix_for_race(const Operation& earlier, const Operation& later, const Touch& touch) {
  if (later.stream.empty()) return "synchronize the stream before a blocking copy.";
  if (earlier.name.starts_with("Hccl")) return "call wait() on the collective's Work before its tensors are used.";
  if (seems_reused(earlier, touch)) {
    return "call record_stream() on a tensor that another stream uses, before it is freed: its memory may go to a "
           "new tensor at once. If nothing was freed, make the later stream wait for the earlier.";
  }
  return "make the later stream wait for the earlier, with wait_stream() or an event. If the tensor was freed in "
         "between, call record_stream() on it first.";
}

Bug describe_race(const History::Conflict& earlier, const Operation& later, const Touch& touch) {
  const std::vector<std::string> details{
      c10::str(earlier.wrote ? "written" : "read", " by ", earlier.operation->describe()),
      c10::str(writes(touch.access) ? "written" : "read", " by ", later.describe())};
  if (later.stream.empty() && touch.span.allocation->device == kHost) {
    return unfinished_copy(*earlier.operation, details, later.place);
  }
  const int device = touch.span.allocation->device;
  if (earlier.operation->is_remote_cast_on(device) || later.is_remote_cast_on(device)) {
    return {"race",
            "torch_npu's own copy casts between two devices, and does not order their streams",
            details,
            "move the tensor first and cast it then, as in x.to(device).to(dtype).",
            later.place,
            later.subject,
            Severity::kWarning};
  }
  const char* fix = fix_for_race(*earlier.operation, later, touch);
  return {"race",       "two streams touch the same bytes, and nothing orders them", details, fix, later.place,
          later.subject};
}

std::optional<Operation::Download> download_of(const Work& work) {
  const auto* copy = work.as<Copy>();
  if (!copy || !copy->dst.allocation || copy->dst.allocation->device != kHost || !shadow_of(copy->src))
    return std::nullopt;
  return {{copy->dst.allocation, copy->dst.offset(), copy->dst.offset() + copy->dst.size}};
}

// Reports at most one error, and gives whether it has.
bool judge_order(const Touch& touch, const Region& region, const Operation& operation, const Clock& clock) {
  const Allocation& allocation = *touch.span.allocation;
  if (const auto race = take_spoiled(allocation, region.begin, region.end()); race && reads(touch.access)) {
    report_bug(use_of_spoiled(*race, operation.describe()));
    return true;
  }
  if (const auto race = allocation.is_shared ? find_race_with_peer(touch, region, operation, clock) : std::nullopt) {
    report_bug(*race);
    return true;
  }
  const auto only_spoils = [&](const History::Conflict& earlier) {
    if (earlier.wrote || !earlier.operation->download) return false;
    spoil(*earlier.operation, describe_race(earlier, operation, touch));
    return true;
  };
  const auto conflict = history_of(allocation).find_conflict(region, writes(touch.access), clock, only_spoils);
  if (!conflict) return false;
  const Bug race = describe_race(*conflict, operation, touch);
  report_bug(race);
  return race.severity == Severity::kError;
}

}  // namespace

OperationPtr admit(const Work& work, Stream* stream, c10::ArrayRef<Touch> touches) {
  c10::SmallVector<std::pair<const Touch*, Region>, 8> tracked;
  for (const Touch& touch : touches) {
    if (touch.span.allocation) tracked.emplace_back(&touch, Region(touch));
  }
  const auto operation = std::make_shared<Operation>(work.name(), "", work.place(), work.subject().name());
  operation->download = download_of(work);
  if (stream && casts_across_devices(*operation, *stream, touches)) operation->casting_device = stream->device();

  const auto held = lock();
  if (stream) operation->stream = note_of(*stream).name;
  operation->number = next_number();
  const Clock clock = stream ? note_of(*stream).timeline.catch_up() : thread_clock();
  for (const auto& [touch, region] : tracked) {
    if (judge_order(*touch, region, *operation, clock)) break;
  }
  if (!stream) return operation;
  const Stamp stamp = note_of(*stream).timeline.advance();
  for (const auto& [touch, region] : tracked) {
    const auto& allocation = touch->span.allocation;
    history_of(*allocation).add(region, writes(touch->access), stamp, operation);
    if (allocation->device == kHost) protect_pinned(allocation, region.begin, region.end());
    if (allocation->is_shared) log_for_peers(*touch, region, *operation, stamp);
  }
  if (work.kind() == Work::Kind::kCollective) tell_peers_of_wait(note_of(*stream).timeline.clock());
  return operation;
}

uint64_t next_number() {
  return ++g_submitted;
}

}  // namespace npusim::check
