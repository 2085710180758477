#include "sim/chips/refusals.h"

#include <atomic>

#include "sim/base/entry.h"
#include "sim/base/findings.h"
#include "sim/base/global.h"
#include "sim/chips/host_ops.h"
#include "sim/chips/limit.h"
#include "sim/chips/selection.h"

namespace npusim::chips {
namespace {

// Note [Finding the user's line is slow]
// It takes longer than a small operator. So with no chip named, a limit that the default chip does not have is handed
// in at its first breach only: otherwise every bfloat16 call would pay for the chips that lack bfloat16.
struct Breached {
  std::vector<std::atomic<bool>> limits = std::vector<std::atomic<bool>>(kLimits.size());
};

bool is_first_breach(const Limit& limit) {
  std::atomic<bool>& was_breached = global<Breached>().limits[&limit - kLimits.data()];
  return !was_breached.load(std::memory_order_relaxed) && !was_breached.exchange(true);
}

bool is_selected_chips(const Limit& limit) {
  return limit.chips >> selection().soc->chip & 1;
}

// With a chip named, no other is judged.
std::vector<std::string_view> chips_among(ChipSet chips) {
  if (selection().is_named) return {kChips[selection().soc->chip].name};
  std::vector<std::string_view> names;
  for (size_t i = 0; i < kChips.size(); ++i) {
    if (chips >> i & 1) names.push_back(kChips[i].name);
  }
  return names;
}

std::string describe(const Limit& limit, c10::ArrayRef<Value> values) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < values.size(); ++i)
    parts.push_back(c10::str(limit.arguments[i], " is ", values[i].describe()));
  return c10::Join(" and ", parts);
}

c10::SmallVector<Value, 4> values_for(const Limit& limit, Arguments arguments) {
  c10::SmallVector<Value, 4> values;
  for (const std::string_view name : limit.arguments) {
    const auto found = std::ranges::find(arguments, name, &std::pair<std::string_view, Value>::first);
    TORCH_INTERNAL_ASSERT(found != arguments.end(), "a limit names ", name, ", which is no argument of its call");
    values.push_back(found->second);
  }
  return values;
}

void mention(std::string_view op, const Limit& limit, c10::function_ref<std::string()> passed) {
  if (!journal::is_open()) return;
  if (limit.effect == Limit::Effect::kSlow) {
    note({.kind = "slow",
          .subject = op,
          .cause = limit.accepts,
          .reason = c10::str(passed(), ". ", limit.accepts),
          .source = limit.source,
          .place = user_place()});
    return;
  }
  const std::string headline = c10::str("torch_npu differs: ", op, " has another result there");
  note({.kind = "bug",
        .subject = op,
        .cause = headline,
        .reason = c10::str(headline, "\n  ", limit.accepts),
        .source = limit.source,
        .severity = Severity::kWarning,
        .place = user_place()});
}

}  // namespace

bool applies(const Limit& limit) {
  if (limit.effect == Limit::Effect::kSlow) return is_selected_chips(limit);
  if (limit.effect == Limit::Effect::kDiffers) return selection().is_named && is_selected_chips(limit);
  return !selection().is_named || is_selected_chips(limit);
}

std::vector<std::string_view> judged_chips() {
  return chips_among(~ChipSet{0});
}

void refuse(std::string_view op, const Limit& limit, c10::function_ref<std::string()> passed, bool may_raise) {
  if (stands_in_for_the_host()) return;
  if (limit.effect != Limit::Effect::kRefused) return mention(op, limit, passed);
  const bool raises = may_raise && selection().is_named;
  if (!raises && !(journal::is_open() && (is_selected_chips(limit) || is_first_breach(limit)))) return;
  const Finding finding{.kind = "refused",
                        .subject = op,
                        .cause = limit.accepts,
                        .reason = limit.is_lacking ? passed() : c10::str(passed(), ", but it accepts ", limit.accepts),
                        .source = limit.source,
                        .chips = chips_among(limit.chips),
                        .raises = raises,
                        .place = user_place()};
  if (!note(finding)) return;
  const std::string why = c10::str(finding.reason, ". Source: ", limit.source);
  if (is_torch_op(op)) throw Error(limit.status, c10::str(op, " is refused by the torch_npu package: ", why));
  const char* code = limit.status == ACLNN_ERR_PARAM_INVALID ? "EZ1001: " : "";
  throw Error(limit.status, c10::str(code, "refused by the ", finding.chips[0], " profile: ", why));
}

void Breaches::refuse(std::string_view op, const Limit& limit, c10::function_ref<std::string()> passed,
                      bool may_raise) {
  const auto says_the_same = [&](const Limit* other) {
    return other->chips == limit.chips && std::string_view(other->accepts) == limit.accepts;
  };
  if (std::ranges::any_of(broken_, says_the_same)) return;
  broken_.push_back(&limit);
  chips::refuse(op, limit, passed, may_raise);
}

void Breaches::check_condition(std::string_view op, const Limit& limit, c10::ArrayRef<Value> values, bool may_raise) {
  if (limit.holds(values.data())) return;
  refuse(op, limit, [&] { return describe(limit, values); }, may_raise);
}

void check_call(std::string_view call, Arguments arguments, std::string_view passed) {
  for (const int index : find_entry(call).limits) {
    const Limit& limit = kLimits[index];
    if (!applies(limit)) continue;
    const auto values = values_for(limit, arguments);
    if (limit.holds(values.data())) continue;
    refuse(call, limit, [&] { return passed.empty() ? describe(limit, values) : std::string(passed); });
  }
}

}  // namespace npusim::chips

bool npusimRefuseCall(const char* subject, const char* reason, const char* source, bool may_raise) {
  using namespace npusim;
  return note({.kind = "refused",
               .subject = subject,
               .cause = reason,
               .reason = reason,
               .source = source,
               .chips = chips::judged_chips(),
               .raises = may_raise && chips::selection().is_named,
               .place = user_place()});
}
