// Note [NaNs in a backward pass]
// Some of ATen's gradients make a NaN and then mask it, as that of norm() does at zero. So a NaN in a backward pass is
// a suspect until its node has ended, and is dropped if a later operator of the node takes it and gives none.
//
// A gradient scaler skips a step whose gradients are not finite. While one is in use, nothing is raised for a backward
// pass, nor for what is made of its infinities.
#include "sim/observers/nan/nan.h"

#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/engine.h>

#include "sim/aclnn/call.h"
#include "sim/aclnn/plain_aten.h"
#include "sim/base/host.h"
#include "sim/base/interval_map.h"
#include "sim/observers/nan/finite.h"
#include "sim/runtime/stream.h"

namespace npusim::check {
namespace {

// Work, as it was when it was submitted.
struct Maker {
  std::string site;
  int pass;       // autograd's graph task, or -1
  uint64_t node;  // in a pass, the sequence number of its node
  std::string name = {};

  std::string describe() const { return name + site; }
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
  twin.op().kernel(twin);
  return std::ranges::any_of(twin.tensors(),
                             [](auto& each) { return each.defined() && worst_in(each) == Worst::kNan; });
}

bool share_bytes(const Span& a, const Span& b) {
  return a.bytes < b.bytes + b.size && b.bytes < a.bytes + a.size;
}

class NanFinder final : public Observer {
 public:
  std::atomic<int> users{0};

  Around submitting(Work& work, Stream*) override {
    if (users == 0 || work.touches().empty()) return {};
    const auto node = torch::autograd::get_current_node();
    const int pass = node ? torch::autograd::get_current_graph_task_id() : -1;
    Maker maker{work.site(), pass, node ? node->sequence_nr() : 0};
    if (pass >= 0 && latest_pass_.exchange(pass) != pass)
      torch::autograd::Engine::get_default_engine().queue_callback([this] { settle(nullptr); });
    settle(&maker);
    return [this, &work, maker = std::move(maker)](Run run) mutable { follow(work, std::move(maker), run); };
  }

  void freed(const Allocation& allocation) override {
    const std::lock_guard lock(mutex_);
    infinities_.erase(&allocation);
  }

 private:
  struct Inputs {
    bool have_nan = false;
    MakerPtr infinity = {};  // what made one that they have
  };

  struct Suspect {
    MakerPtr maker;
    std::string report;
  };

  void look_at(const Touch& touch, Inputs& inputs) {
    const Worst worst = touch.view ? worst_in(*touch.view) : Worst::kFinite;
    inputs.have_nan |= worst == Worst::kNan;
    if (inputs.infinity || (touch.view && worst != Worst::kInfinity) || !touch.span.allocation) return;
    const std::lock_guard lock(mutex_);
    const size_t begin = touch.span.offset();
    infinities_[touch.span.allocation.get()].any(begin, begin + touch.span.size, [&](size_t, size_t, auto& maker) {
      return (inputs.infinity = maker) != nullptr;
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

  void follow(const Work& work, Maker&& maker, Run run) {
    const PlainAten plain;
    const Work::Touches touches = work.touches();
    const auto is_overwritten = [&](const Touch& input) {
      return std::ranges::any_of(touches,
                                 [&](auto& each) { return writes(each.access) && share_bytes(input.span, each.span); });
    };
    Inputs inputs;
    bool is_in_place = false;
    for (const Touch& touch : touches) {
      if (reads(touch.access) && is_overwritten(touch)) is_in_place = true, look_at(touch, inputs);
    }
    run();

    // Raw bytes have no dtype to be judged by, so they may hold an infinity.
    const auto* call = dynamic_cast<const Call*>(&work.subject());
    c10::SmallVector<Worst, 8> results;
    for (const Touch& touch : touches) {
      results.push_back(!writes(touch.access) ? Worst::kFinite
                        : touch.view          ? worst_in(*touch.view)
                        : call                ? Worst::kFinite
                                              : Worst::kInfinity);
    }
    const Worst worst = std::ranges::max(results);
    MakerPtr self;
    if (worst != Worst::kFinite || has_suspect_) {
      for (const Touch& touch : touches) {
        if (reads(touch.access) && !is_overwritten(touch)) look_at(touch, inputs);
      }
      maker.name = work.name();
      self = std::make_shared<const Maker>(std::move(maker));
    }
    for (size_t i = 0; i < touches.size(); ++i) {
      if (!writes(touches[i].access)) continue;
      remember(touches[i], results[i] == Worst::kFinite ? nullptr : inputs.infinity ? inputs.infinity : self);
    }
    if (!call || !self) return;
    if (self->pass >= 0 && worst != Worst::kFinite) overflowed_pass_ = self->pass;
    if (inputs.have_nan && worst != Worst::kNan) set_suspect(std::nullopt);
    if (inputs.have_nan || worst != Worst::kNan || is_given_nan(*call)) return;
    if (is_in_place || call->may_block() || writes_nan_afresh(*call)) accuse(self, inputs.infinity);
  }

  void accuse(const MakerPtr& maker, const MakerPtr& infinity) {
    std::vector details{"made by " + maker->describe()};
    if (infinity) details.push_back("from an infinity that was made by " + infinity->describe());
    const std::string report =
        format_report("nan: an operator made a NaN from inputs that have none", details,
                      infinity ? "keep that infinity from arising, or from reaching this operator."
                               : "look for 0/0, the root or logarithm of a negative number, or an overflow.");
    if (maker->pass >= 0) return has_suspect_ ? void() : set_suspect(Suspect{maker, report});
    if (!infinity || infinity->pass < 0 || !is_scaling_) throw Error(ACL_ERROR_RT_AICORE_EXCEPTION, report);
  }

  std::optional<Suspect> set_and_get_suspect(std::optional<Suspect> suspect) {
    const std::lock_guard lock(mutex_);
    has_suspect_ = suspect.has_value();
    return std::exchange(suspect_, std::move(suspect));
  }

  void set_suspect(std::optional<Suspect> suspect) { set_and_get_suspect(std::move(suspect)); }

  // Before `next`, or at the end of a pass. No lock of the simulator's is held here, so Python may be asked.
  void settle(const Maker* next) {
    if (const int pass = overflowed_pass_; asked_pass_.exchange(pass) != pass)
      is_scaling_ = !call_python("_hooks", "gradient_scaler_in_use").empty();
    if (!has_suspect_) return;
    std::optional<Suspect> suspect = set_and_get_suspect(std::nullopt);
    if (!suspect || is_scaling_) return;
    if (next && next->pass == suspect->maker->pass && next->node == suspect->maker->node)
      return set_suspect(std::move(suspect));
    throw Error(ACL_ERROR_RT_AICORE_EXCEPTION, suspect->report);
  }

  std::mutex mutex_;
  std::unordered_map<const Allocation*, IntervalMap<MakerPtr>> infinities_;
  std::optional<Suspect> suspect_;
  std::atomic<bool> has_suspect_{false}, is_scaling_{false};
  std::atomic<int> latest_pass_{-1}, overflowed_pass_{-1}, asked_pass_{-1};
};

}  // namespace

void start_finding_nan() {
  [[maybe_unused]] static const bool is_added = (add_observer(global<NanFinder>()), true);
  ++global<NanFinder>().users;
}

void stop_finding_nan() {
  --global<NanFinder>().users;
}

SIM_EXPORT aclError npusimCheckNan(bool is_on) {
  return entry(__func__, [&] { is_on ? start_finding_nan() : stop_finding_nan(); });
}

}  // namespace npusim::check
