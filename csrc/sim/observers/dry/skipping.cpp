// Decides, for each kind of work, what a dry run does with it.
#include <dlfcn.h>

#include <cstdio>

#include "sim/base/host.h"
#include "sim/hccl/communicator.h"
#include "sim/observers/dry/dry.h"
#include "sim/observers/dry/guesses.h"
#include "sim/observers/dry/host_tensors.h"
#include "sim/observers/dry/work.h"
#include "sim/runtime/copy.h"
#include "sim/runtime/device.h"
#include "sim/runtime/shared_region.h"

namespace npusim::dry {
namespace {

// In bytes: what is really copied and sent, and how much that is made up the host may read.
constexpr size_t kSmallCopy = size_t{4} << 20;
constexpr size_t kLargestPayload = size_t{1} << 20;
constexpr size_t kFewFloats = size_t{16} << 10;
constexpr size_t kFewIntegers = size_t{1} << 20;

std::atomic<bool> g_has_said_goodbye{false};

bool is_on_host(const Span& span) {
  return !span.allocation || span.allocation->device == kHost;
}

// As `Unknowns` takes it. A host tensor may be gone by the time that its copy runs, so ask when that is submitted.
Span as_followed(const Span& span) {
  return is_on_host(span) && follows_host_tensors() ? find_on_host(span.bytes, span.size) : span;
}

// A gather of integers that is too large to be sent. See Note [Maps of routing].
bool gathers_a_map(const hccl::Exchange& exchange) {
  if (!exchange.is_hollow() || exchange.sent.size() != 1 || exchange.received.size() != 1) return false;
  const size_t part = exchange.sent[0].span.size, whole = exchange.received[0].span.size;
  const at::ScalarType type = exchange.received[0].type;
  return c10::isIntegralType(type, /*includeBool=*/true) && part > 0 && whole > part && whole % part == 0 &&
         whole / c10::elementSize(type) <= kLargestMap;
}

class Skipping final : public Observer {
 public:
  Around submitting(Work& work, Stream*) override {
    Work& subject = work.subject();
    if (auto* exchange = work.as<hccl::Exchange>()) return [=, this](Run run) { follow(*exchange, run); };
    if (const auto* copy = work.as<Copy>()) {
      const Span to = as_followed(copy->dst), from = as_followed(copy->src);
      if (is_on_host(copy->src) || !is_on_host(copy->dst)) return [=, this](Run run) { follow(to, from, run); };
      return [=, this, location = user_location()](Run run) {
        download(*copy, run, location);
        unknowns_.set(to, {});
      };
    }
    return [&subject, this, location = may_guess(subject) ? user_location() : ""](Run run) {
      compute_or_skip(subject, run, unknowns_, location);
    };
  }

  void allocated(Allocation& allocation) override { unknowns_.add(allocation); }
  void freed(const Allocation& allocation) override { unknowns_.forget(allocation); }

  // The owner may have skipped the work that wrote it.
  void shared(Allocation& allocation, const SharedPart& part) override {
    if (!part.is_imported) return;
    const std::shared_ptr<Allocation> unowned(std::shared_ptr<void>(), &allocation);
    unknowns_.set({unowned, allocation.bytes + part.offset, part.region->size()}, {Doubt::kUnknown, true});
  }

 private:
  void follow(const Span& to, const Span& from, Run run) {
    const StandIn source = unknowns_.at(from);
    if (is_on_host(to)) {
      run();
      if (source.doubt != Doubt::kNone) unknowns_.read(from, to.bytes);
      unknowns_.set(to, {source.doubt, source.is_float});
    } else if (to.size > kSmallCopy) {
      const bool is_float = source.is_float || source.doubt == Doubt::kNone;
      unknowns_.set(to, {Doubt::kUnknown, is_float, source.pattern.value_or(0)});
    } else {
      if (!unknowns_.is_all_patterns(from)) run();
      unknowns_.copy(to, from);
      if (source.doubt == Doubt::kNone && is_on_host(from)) unknowns_.make_spare(to);
    }
  }

  void download(const Copy& copy, Run run, const std::string& location) {
    const StandIn source = unknowns_.at(copy.src);
    if (source.doubt == Doubt::kNone) return run();
    if (!config().modes.dry_downloads && copy.src.size > (source.is_float ? kFewFloats : kFewIntegers)) {
      throw Error(ACL_ERROR_RT_PARAM_INVALID,
                  c10::str("dry run: the host asks for a tensor whose values were never computed\n  ", copy.src.size,
                           " bytes, at ", location,
                           "\n  Fix: leave out saving, offloading and ops that fall back to the CPU, or pass "
                           "--allow-unknown-copies to get made-up values."));
    }
    unknowns_.read(copy.src, copy.dst.bytes);
    note_guess(kReadAStandIn, location);
  }

  // An exchange always runs, so that ranks still compare their calls. It leaves out a large payload itself.
  void follow(const hccl::Exchange& exchange, Run run) {
    Doubt doubt = Doubt::kAssumed;
    for (const Touch& touch : exchange.touches()) {
      if (reads(touch.access)) doubt = std::max(doubt, unknowns_.at(touch.span).doubt);
      if (!hccl::is_left_out(touch.span.size)) unknowns_.realize(touch.span);
    }
    run();
    if (doubt == Doubt::kAssumed && gathers_a_map(exchange)) return repeat(exchange.sent[0], exchange.received[0]);
    for (const hccl::Buffer& buffer : exchange.received) {
      const bool is_float = c10::isFloatingType(buffer.type);
      StandIn stand_in{is_float ? Doubt::kUnknown : doubt, is_float};
      if (exchange.is_hollow()) stand_in = {Doubt::kUnknown, is_float, pattern_of(is_float, buffer.type)};
      unknowns_.set(buffer.span, stand_in);
    }
  }

  // As if every rank had sent the same. What is sent may be a part of what is received.
  void repeat(const hccl::Buffer& sent, const hccl::Buffer& received) {
    std::vector<char> part(sent.span.size);
    unknowns_.read(sent.span, part.data());
    for (size_t at = 0; at < received.span.size; at += part.size()) std::ranges::copy(part, received.span.bytes + at);
    unknowns_.set(received.span, {Doubt::kAssumed});
  }

  Unknowns& unknowns_ = global<Unknowns>();
};

}  // namespace

void start_skipping(const Modes& modes) {
  SIM_CHECK(modes.dry_downloads || dlsym(RTLD_DEFAULT, "npuguardFolder"), ACL_ERROR_INVALID_PARAM,
            "this dry run could save made-up values over real files, since nothing guards them. Start it with "
            "`npu-backend run --dry` or `pytest --npu-dry`, or set NPU_SIM_DRY_COPIES=1 to run it unguarded");
  use_small_pages();
  hccl::g_network = {.has_peers = !modes.alone, .carries_operators = false, .largest_payload = kLargestPayload};
  std::fputs("npu simulator: this is a dry run: large kernels are skipped, and its values are not real\n", stderr);
  std::atexit([] {
    if (!g_has_said_goodbye) std::fputs("npu simulator: that was a dry run: its values were not real\n", stderr);
  });
  add_observer(global<Skipping>());
}

SIM_EXPORT void npusimLeaveOutDryWarning() {
  g_has_said_goodbye = true;
}

}  // namespace npusim::dry
