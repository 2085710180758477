#include "sim/observers/host_memory/guard.h"

#include <unistd.h>

#include "sim/aclnn/call.h"
#include "sim/observers/host_memory/pages.h"
#include "sim/runtime/copy.h"
#include "sim/runtime/page_move.h"
#include "sim/runtime/stream.h"

namespace npusim::host_memory {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

// Below this much in allocations, or a sixteenth of what the host has left, nothing is watched.
constexpr size_t kWorthWatching = 256 * kMiB;

// The host is asked again after this much has been written.
constexpr size_t kBetweenLooks = 64 * kMiB;

// Less than this is quicker to write than to ask about.
constexpr size_t kFewZeros = kMiB;

constexpr std::string_view kWriteDirectly[] = {"aclnnInplaceCopy", "aclnnInplaceFillScalar", "aclnnInplaceOne",
                                               "aclnnInplaceZero"};

std::atomic<size_t> g_watch_from{0};

bool is_private_mapping(const Span& span) {
  return span.allocation && span.allocation->device != kHost && span.allocation->kind != Allocation::Kind::kBorrowed;
}

bool is_zero_bits(const c10::Scalar& value) {
  return !value.isComplex() && value.toDouble() == 0 && !std::signbit(value.toDouble());
}

// The span, if all that the work does is to set it to zero.
const Span* zeroed_by(const Work& work) {
  if (const auto* fill = work.as<Fill>()) return fill->value == 0 ? &fill->dst : nullptr;
  const auto* call = work.as<Call>();
  if (!call) return nullptr;
  const std::string_view name = call->op().name;
  const bool zeroes =
      name == "aclnnInplaceZero" || (name == "aclnnInplaceFillScalar" && is_zero_bits(call->arguments()[1].scalar));
  return zeroes && call->tensors()[0].is_non_overlapping_and_dense() ? &call->operands()[0].span : nullptr;
}

// An upper bound, which is cheap for an operator.
size_t bytes_written_by(const Work& work) {
  size_t bytes = 0;
  if (const auto* call = work.as<Call>()) {
    for (const Operand& operand : call->operands()) bytes += writes(operand.access) ? operand.span.size : 0;
    return bytes;
  }
  for (const Touch& touch : work.touches()) bytes += writes(touch.access) ? touch.span.size : 0;
  return bytes;
}

// Such work picks where it writes, as into a cache, so most of its output may stay untouched.
bool may_write_little(const Work& work, const Touch& touch) {
  const auto* call = work.as<Call>();
  if (!call) return work.kind() == Work::Kind::kKernel;
  return touch.access == Access::kUpdate && std::ranges::count(call->arguments(), Flow::kIndex, &Argument::flow) > 0;
}

// `fresh` says how much of a span is not backed yet.
size_t bytes_needed_by(const Work& work, c10::function_ref<size_t(const Span&)> fresh) {
  size_t bytes = 0;
  for (const Touch& touch : work.touches()) {
    if (!writes(touch.access) || may_write_little(work, touch)) continue;
    const size_t elements = touch.view ? touch.view->numel() : touch.span.size;
    bytes += std::min(fresh(touch.span), elements * sysconf(_SC_PAGESIZE));
  }
  return bytes;
}

// A kernel may make its result in the host's memory before it stores it, and widens half precision to float32 there.
size_t temporaries_of(const Work& work) {
  const auto* call = work.as<Call>();
  if (!call || std::ranges::count(kWriteDirectly, std::string_view(call->op().name))) return 0;
  const Work::Touches touches = call->touches();
  size_t bytes = 0, largest_result = 0;
  const auto is_half = [](const Touch& touch) { return c10::isReducedFloatingType(touch.view->scalar_type()); };
  for (const Touch& touch : touches) {
    if (!touch.view || !writes(touch.access) || may_write_little(work, touch)) continue;
    const auto elements = static_cast<size_t>(touch.view->numel());
    bytes += elements * (is_half(touch) ? sizeof(float) : touch.view->itemsize());
    largest_result = std::max(largest_result, elements);
  }
  for (const Touch& touch : touches) {
    if (touch.view && reads(touch.access) && is_half(touch))
      bytes += std::min<size_t>(touch.view->numel(), largest_result) * sizeof(float);
  }
  return bytes;
}

[[noreturn]] void throw_no_room(const std::string& subject, size_t needed, size_t available) {
  const std::string words = note_gap(
      "the host has too little memory to simulate this, although the device may have enough. Use --dry, which computes "
      "no large tensor, to learn whether the program fits");
  throw Error(ACL_ERROR_INTERNAL_ERROR, c10::str(words, " (", subject, " needs ", needed / kMiB,
                                                 " MiB more, and the host can spare ", available / kMiB, " MiB)"));
}

// Some is left for what is written between two looks, and for other processes.
size_t spare_bytes() {
  const auto [available, total] = room();
  return available - std::min(available, std::clamp(total / 32, 2 * kBetweenLooks, 512 * kMiB));
}

void expect_room_for(const Work& work) {
  const size_t spare = spare_bytes(), temporaries = temporaries_of(work);
  if (temporaries + bytes_needed_by(work, [](const Span& span) { return span.size; }) < spare) return;
  const size_t needed =
      temporaries + bytes_needed_by(work, [](const Span& span) { return untouched_bytes(span.bytes, span.size); });
  // With nothing to spare, even work whose writes cannot be foreseen is too much.
  if (needed >= spare) throw_no_room(work.subject().name(), needed, spare);
}

class HostGuard final : public Observer {
 public:
  Around submitting(Work& work, Stream*) override {
    if (mapped_bytes() < g_watch_from.load(std::memory_order_relaxed)) return {};
    const size_t written = bytes_written_by(work);
    const Span* zeroed = written >= kFewZeros && !work.is_conditional() ? zeroed_by(work) : nullptr;
    if (zeroed && is_private_mapping(*zeroed)) return [zeroed](Run run) { zero(*zeroed, run); };
    since_look_ += written;
    if (since_look_ < kBetweenLooks) return {};
    since_look_ = 0;
    return [&work](Run run) {
      expect_room_for(work);
      run();
    };
  }

 private:
  // ATen's threads are quicker where there is nothing to save. A shared page that is dropped keeps its bytes.
  static void zero(const Span& span, Run run) {
    const auto pages = keep_pages_in_place();
    if (span.allocation->is_shared || untouched_bytes(span.bytes, span.size) == 0) return run();
    zero_without_touching(span.bytes, span.size);
  }

  std::atomic<size_t> since_look_{0};
};

}  // namespace

void guard() {
  g_watch_from = std::min(kWorthWatching, room().available / 16);
  when_mapped(g_watch_from, [] { add_observer(global<HostGuard>()); });
}

}  // namespace npusim::host_memory
