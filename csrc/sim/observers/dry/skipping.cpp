// Decides, for each kind of work, what a dry run does with it.
#include <cstdio>

#include "sim/base/host.h"
#include "sim/hccl/communicator.h"
#include "sim/observers/dry/dry.h"
#include "sim/observers/dry/guesses.h"
#include "sim/observers/dry/work.h"
#include "sim/runtime/copy.h"
#include "sim/runtime/device.h"

namespace npusim::dry {
namespace {

// In bytes: what is really copied and sent, and how much that is made up the host may read.
constexpr size_t kSmallCopy = size_t{4} << 20;
constexpr size_t kLargestPayload = size_t{1} << 20;
constexpr size_t kFewFloats = size_t{16} << 10;
constexpr size_t kFewIntegers = size_t{1} << 20;

thread_local bool t_is_saving = false;
std::atomic<bool> g_has_said_goodbye{false};

bool is_on_host(const Span& span) {
  return !span.allocation || span.allocation->device == kHost;
}

class Skipping final : public Observer {
 public:
  Around submitting(Work& work, Stream*) override {
    Work& subject = work.subject();
    if (auto* exchange = work.as<hccl::Exchange>()) return [=, this](Run run) { follow(*exchange, run); };
    if (const auto* copy = work.as<Copy>()) {
      if (is_on_host(copy->src) || !is_on_host(copy->dst)) return [=, this](Run run) { follow(*copy, run); };
      return [=, this, location = user_location(), saves = t_is_saving](Run run) {
        download(*copy, run, location, saves);
      };
    }
    return [&subject, this, location = may_guess(subject) ? user_location() : ""](Run run) {
      compute_or_skip(subject, run, unknowns_, location);
    };
  }

  void allocated(Allocation& allocation) override { unknowns_.forget(allocation); }
  void freed(const Allocation& allocation) override { unknowns_.forget(allocation); }

 private:
  void follow(const Copy& copy, Run run) {
    if (copy.dst.size <= kSmallCopy || is_on_host(copy.dst)) {
      run();
      return unknowns_.copy(copy.dst, copy.src);
    }
    const StandIn source = unknowns_.at(copy.src);
    unknowns_.set(copy.dst,
                  {Doubt::kUnknown, source.is_float || source.doubt == Doubt::kNone, source.pattern.value_or(0)});
  }

  void download(const Copy& copy, Run run, const std::string& location, bool saves) {
    const StandIn source = unknowns_.at(copy.src);
    if (source.doubt == Doubt::kNone) return run();
    if (!config().modes.dry_downloads && (saves || copy.src.size > (source.is_float ? kFewFloats : kFewIntegers))) {
      throw Error(ACL_ERROR_RT_PARAM_INVALID,
                  c10::str("dry run: the host asks for a tensor whose values were never computed\n  ", copy.src.size,
                           " bytes, at ", location,
                           "\n  Fix: leave out saving, offloading and ops that fall back to the CPU, or pass "
                           "--allow-unknown-copies to get made-up values."));
    }
    unknowns_.read(copy.src, copy.dst.bytes);
    note_guess("the host read a stand-in for an unknown value", location);
  }

  // An exchange always runs, so that ranks still compare their calls. It leaves out a large payload itself.
  void follow(const hccl::Exchange& exchange, Run run) {
    Doubt doubt = Doubt::kAssumed;
    for (const Touch& touch : exchange.touches()) {
      if (reads(touch.access)) doubt = std::max(doubt, unknowns_.at(touch.span).doubt);
      if (!hccl::is_left_out(touch.span.size)) unknowns_.realize(touch.span);
    }
    run();
    for (const hccl::Buffer& buffer : exchange.received) {
      const bool is_float = c10::isFloatingType(buffer.type);
      StandIn stand_in{is_float ? Doubt::kUnknown : doubt, is_float};
      if (exchange.is_hollow()) stand_in = {Doubt::kUnknown, is_float, pattern_of(is_float, buffer.type)};
      unknowns_.set(buffer.span, stand_in);
    }
  }

  Unknowns unknowns_;
};

}  // namespace

void start_skipping(const Modes& modes) {
  use_small_pages();
  hccl::g_network = {.has_peers = !modes.alone, .carries_operators = false, .largest_payload = kLargestPayload};
  std::fputs("npu simulator: this is a dry run: large kernels are skipped, and its values are not real\n", stderr);
  std::atexit([] {
    if (!g_has_said_goodbye) std::fputs("npu simulator: that was a dry run: its values were not real\n", stderr);
  });
  add_observer(global<Skipping>());
}

SIM_EXPORT void npusimSetSaving(bool is_saving) {
  t_is_saving = is_saving;
}

SIM_EXPORT void npusimLeaveOutDryWarning() {
  g_has_said_goodbye = true;
}

}  // namespace npusim::dry
