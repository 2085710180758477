#include "sim/observers/nan/nan.h"

#include <ATen/ops/zeros_like.h>

#include "sim/aclnn/call.h"
#include "sim/aclnn/plain_aten.h"
#include "sim/base/interval_map.h"
#include "sim/observers/nan/finite.h"
#include "sim/observers/nan/masking.h"
#include "sim/observers/nan/passes.h"
#include "sim/runtime/stream.h"

namespace npusim::nans {
namespace {

// Work, as it was when it was submitted.
struct Maker {
  Place place;
  std::shared_ptr<Pass> pass;  // or null
  bool is_masked;              // it is part of an op that masks its NaNs
  std::string name = {};

  std::string describe() const { return name + place.site(); }
};

using MakerPtr = std::shared_ptr<const Maker>;

bool is_given_nan(const Call& call) {
  const auto is_nan = [](const c10::Scalar& value) { return std::isnan(std::abs(value.toComplexDouble())); };
  return std::ranges::any_of(call.arguments(), [&](const Argument& argument) {
    return (argument.kind == Argument::Kind::kScalar && is_nan(argument.scalar)) ||
           (argument.kind == Argument::Kind::kScalars && std::ranges::any_of(argument.scalars, is_nan));
  });
}

// An operator may leave part of an output alone, with whatever was there.
bool writes_nan_afresh(const Call& call) {
  std::vector<at::Tensor> tensors = call.tensors().vec();
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (call.operands()[i].span.size && writes(call.operands()[i].access)) tensors[i] = at::zeros_like(tensors[i]);
  }
  Call twin = call.with_tensors(std::move(tensors));
  twin.run_kernel();
  return std::ranges::any_of(twin.tensors(),
                             [](auto& each) { return each.defined() && worst_in(each) == Worst::kNan; });
}

// Raw bytes have no dtype to be judged by, so they may hold an infinity. An operator's are only its workspace.
Worst worst_written(const Touch& touch, bool is_of_an_operator) {
  if (!writes(touch.access)) return Worst::kFinite;
  if (touch.view) return worst_in(*touch.view);
  return is_of_an_operator ? Worst::kFinite : Worst::kInfinity;
}

bool share_bytes(const Span& a, const Span& b) {
  return a.bytes < b.bytes + b.size && b.bytes < a.bytes + a.size;
}

class NanFinder final : public Observer {
 public:
  NanFinder() { add_observer(*this); }

  std::atomic<int> users{0};

  Around submitting(Work& work, Stream*) override {
    if (users == 0) return {};
    const Work::Touches touches = work.touches();
    if (touches.empty()) return {};
    const Recording* recording = work.recording();
    Maker maker{work.place(), nullptr, recording ? recording->note_of(*this) != nullptr : is_in_masking_op()};
    maker.pass = pass_of(work, asked_for(work, maker));
    if (maker.pass) maker.pass->add(touches);
    return [this, &work, maker = std::move(maker)](Run run) {
      if (!maker.pass) return follow(work, maker, run);
      maker.pass->starting(asked_for(work, maker));
      follow(work, maker, run);
      maker.pass->finished();
    };
  }

  Note recording(const Work&) override { return is_in_masking_op() ? std::make_shared<bool>(true) : nullptr; }
  void replay_submitted() override { end_replay(); }

  void freed(const Allocation& allocation) override {
    const std::lock_guard lock(mutex_);
    infinities_.erase(&allocation);
  }

 private:
  struct Inputs {
    bool have_nan = false;
    MakerPtr infinity = {};  // what made one that they have
  };

  // The place of the call itself, which for a replay is in the capture.
  static const Place& asked_for(const Work& work, const Maker& maker) {
    return work.recording() ? work.recording()->place : maker.place;
  }

  void look_at(const Touch& touch, Inputs& inputs) {
    const Worst worst = touch.view ? worst_in(*touch.view) : Worst::kFinite;
    inputs.have_nan |= worst == Worst::kNan;
    if (inputs.infinity || (touch.view && worst != Worst::kInfinity) || !touch.span.allocation) return;
    const std::lock_guard lock(mutex_);
    const size_t begin = touch.span.offset();
    infinities_[touch.span.allocation.get()].any(begin, begin + touch.span.size, [&](size_t, size_t, auto& maker) {
      inputs.infinity = maker;
      return maker != nullptr;
    });
  }

  void remember(const Touch& touch, const MakerPtr& infinity) {
    if (!touch.span.allocation || touch.span.allocation->device == kHost) return;
    const std::lock_guard lock(mutex_);
    auto& ranges = infinities_[touch.span.allocation.get()];
    const size_t begin = touch.span.offset(), end = begin + touch.span.size;
    if (infinity) return ranges.assign(begin, end, infinity);
    if (!touch.view || touch.view->is_non_overlapping_and_dense()) ranges.erase(begin, end);
  }

  void follow(const Work& work, const Maker& maker, Run run) {
    const PlainAten plain;
    const Work::Touches touches = work.touches();
    const auto is_overwritten = [&](const Touch& input) {
      return std::ranges::any_of(touches,
                                 [&](auto& each) { return writes(each.access) && share_bytes(input.span, each.span); });
    };
    Inputs inputs;
    bool is_in_place = false;
    for (const Touch& touch : touches) {
      if (!reads(touch.access) || !is_overwritten(touch)) continue;
      is_in_place = true;
      look_at(touch, inputs);
    }
    run();

    const auto* call = work.as<Call>();
    c10::SmallVector<Worst, 8> results;
    for (const Touch& touch : touches) results.push_back(worst_written(touch, call != nullptr));
    const Worst worst = std::ranges::max(results);
    MakerPtr self;
    if (worst != Worst::kFinite || (maker.pass && maker.pass->has_suspect())) {
      for (const Touch& touch : touches) {
        if (reads(touch.access) && !is_overwritten(touch)) look_at(touch, inputs);
      }
      self = std::make_shared<const Maker>(maker.place, maker.pass, maker.is_masked, work.name());
    }
    const MakerPtr& origin = inputs.infinity ? inputs.infinity : self;
    for (size_t i = 0; i < touches.size(); ++i) {
      if (writes(touches[i].access)) remember(touches[i], results[i] == Worst::kFinite ? nullptr : origin);
    }
    if (maker.pass && call && worst != Worst::kFinite) maker.pass->note_overflow();
    if (!call || !self) return;
    if (maker.pass && inputs.have_nan && worst != Worst::kNan) maker.pass->drop_suspect();
    if (inputs.have_nan || worst != Worst::kNan || maker.is_masked || is_given_nan(*call)) return;
    if (is_in_place || call->may_block() || writes_nan_afresh(*call)) accuse(work, *self, inputs.infinity);
  }

  static void accuse(const Work& work, const Maker& maker, const MakerPtr& infinity) {
    Bug bug{.kind = "nan",
            .summary = "an operator made a NaN from inputs that have none",
            .details = {"made by " + maker.describe()},
            .fix = infinity ? "keep that infinity from arising, or from reaching this operator."
                            : "look for 0/0, the root or logarithm of a negative number, or an overflow.",
            .place = maker.place,
            .subject = work.subject().name(),
            .severity = maker.place.is_rehearsal ? Severity::kWarning : Severity::kError};
    if (infinity) bug.details.push_back("from an infinity that was made by " + infinity->describe());
    if (maker.pass) return maker.pass->suspect(bug, asked_for(work, maker));
    if (infinity && infinity->pass) return infinity->pass->blame(bug);
    report_bug(bug);
  }

  std::mutex mutex_;
  std::unordered_map<const Allocation*, IntervalMap<MakerPtr>> infinities_;
};

}  // namespace

void start() {
  ++global<NanFinder>().users;
  watch_masking_ops();
}

void stop() {
  --global<NanFinder>().users;
  unwatch_masking_ops();
}

SIM_EXPORT aclError npusimCheckNan(bool is_on) {
  return entry(__func__, is_on ? start : stop);
}

}  // namespace npusim::nans
