#include "sim/chips/refusals.h"

#include <atomic>
#include <bit>
#include <mutex>

#include "sim/base/entry.h"
#include "sim/base/host.h"
#include "sim/chips/limit.h"
#include "sim/chips/selection.h"

namespace npusim::chips {
namespace {

constexpr size_t kMostRefusals = 256;

struct Refusal {
  const Limit* limit;
  std::string op, location, reason;
  ChipSet chips;
  bool raised;
  uint64_t count;
};

struct Record {
  std::mutex mutex;
  std::vector<Refusal> refusals;
  std::atomic<ChipSet> chips = 0;
  std::vector<std::atomic<bool>> is_closed = std::vector<std::atomic<bool>>(kLimits.size());
};

ChipSet chip_of(const Soc& soc) {
  return ChipSet{1} << soc.chip;
}

std::string reason(const Limit& limit, const std::string& passed) {
  return c10::str(passed, ", but it accepts ", limit.accepts);
}

// Note [Finding the user's line is slow]
// It takes longer than a small operator. So with no chip named, a limit that the default chip does not have is listed
// at its first breach only: otherwise every bfloat16 call would pay for the chips that lack bfloat16.
void record(std::string_view op, const Limit& limit, c10::function_ref<std::string()> passed, ChipSet chips,
            bool raised) {
  Record& record = global<Record>();
  std::atomic<bool>& is_closed = record.is_closed[&limit - kLimits.data()];
  if (is_closed.load(std::memory_order_relaxed)) return;
  is_closed = !raised && !(limit.chips & chip_of(*selection().soc));
  record.chips |= chips;

  const std::string location = user_location();
  const std::lock_guard lock(record.mutex);
  const auto known = std::ranges::find_if(record.refusals, [&](const Refusal& refusal) {
    return refusal.limit == &limit && refusal.op == op && refusal.location == location;
  });
  if (known != record.refusals.end()) {
    ++known->count;
  } else if (record.refusals.size() < kMostRefusals) {
    record.refusals.push_back({&limit, std::string(op), location, reason(limit, passed()), chips, raised, 1});
  }
}

std::string json_names(ChipSet chips) {
  std::vector<std::string> names;
  for (size_t i = 0; i < kChips.size(); ++i) {
    if (chips >> i & 1) names.push_back(json::quote(kChips[i].name));
  }
  return "[" + c10::Join(", ", names) + "]";
}

std::string as_json(const Refusal& refusal) {
  using json::quote;
  return c10::str("{\"chips\": ", json_names(refusal.chips), ", \"operator\": ", quote(refusal.op),
                  ", \"reason\": ", quote(refusal.reason), ", \"source\": ", quote(refusal.limit->source),
                  ", \"location\": ", quote(refusal.location), ", \"count\": ", refusal.count,
                  ", \"raised\": ", refusal.raised ? "true" : "false", "}");
}

}  // namespace

bool applies(const Limit& limit) {
  const Selection selected = selection();
  return limit.always || !selected.is_named || (limit.chips & chip_of(*selected.soc));
}

void refuse(std::string_view op, const Limit& limit, c10::function_ref<std::string()> passed) {
  const Selection selected = selection();
  const ChipSet own = selected.is_named ? limit.chips & chip_of(*selected.soc) : 0;
  const ChipSet chips = own ? own : limit.chips;
  const bool raised = own || limit.always;
  record(op, limit, passed, chips, raised);
  SIM_CHECK(!raised, limit.status, limit.status == ACLNN_ERR_PARAM_INVALID ? "EZ1001: " : "", "refused by the ",
            kChips[std::countr_zero(chips)].name, " profile: ", reason(limit, passed()), ". Source: ", limit.source);
}

void check_condition(std::string_view op, const Limit& limit, c10::ArrayRef<Value> values) {
  if (std::ranges::count(values, Value::Kind::kAbsent, &Value::kind) || limit.holds(values.data())) return;
  refuse(op, limit, [&] {
    std::vector<std::string> parts;
    for (size_t i = 0; i < values.size(); ++i)
      parts.push_back(c10::str(limit.arguments[i], " is ", values[i].describe()));
    return c10::Join(" and ", parts);
  });
}

void check_call(std::string_view call, std::initializer_list<std::pair<std::string_view, Value>> arguments) {
  for (const int index : find_entry(call).limits) {
    const Limit& limit = kLimits[index];
    if (!applies(limit)) continue;
    c10::SmallVector<Value, 4> values;
    for (const std::string_view name : limit.arguments) {
      const auto found = std::ranges::find(arguments, name, &std::pair<std::string_view, Value>::first);
      TORCH_INTERNAL_ASSERT(found != arguments.end(), call, " has no argument ", name);
      values.push_back(found->second);
    }
    check_condition(call, limit, values);
  }
}

}  // namespace npusim::chips

using namespace npusim;

// These two return JSON, which is good until the thread calls the same one again.
SIM_EXPORT const char* npusimRefusals() {
  auto& record = global<chips::Record>();
  std::vector<std::string> items;
  const std::lock_guard lock(record.mutex);
  for (const chips::Refusal& refusal : record.refusals) items.push_back(as_json(refusal));
  thread_local std::string text;
  return (text = "[" + c10::Join(", ", items) + "]").c_str();
}

SIM_EXPORT const char* npusimRefusingChips() {
  thread_local std::string text;
  return (text = chips::json_names(global<chips::Record>().chips)).c_str();
}
