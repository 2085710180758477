#include "sim/chips/selection.h"

#include <atomic>

#include "sim/base/error.h"
#include "sim/base/journal.h"
#include "sim/base/json.h"

namespace npusim::chips {
namespace {

constexpr const char* kChipVariable = "NPU_SIM_CHIP";
constexpr const char* kToolkitVariable = "NPU_SIM_CANN";

constinit Selection g_selection;
constinit std::atomic<bool> g_is_settled = false;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

auto spells(std::string_view text) {
  return [text](std::string_view name) {
    return std::ranges::equal(text, name, [](unsigned char a, unsigned char b) { return tolower(a) == tolower(b); });
  };
}

const Soc* find_soc(std::string_view text) {
  for (const Chip& chip : kChips) {
    if (spells(text)(chip.name) || std::ranges::any_of(chip.aliases, spells(text))) return &kSocs[chip.default_soc];
  }
  const auto found = std::ranges::find_if(kSocs, spells(text), &Soc::name);
  return found == kSocs.end() ? nullptr : &*found;
}

std::string chip_names() {
  std::vector<std::string_view> names;
  for (const Chip& chip : kChips) {
    names.push_back(chip.name);
    names.insert(names.end(), chip.aliases.begin(), chip.aliases.end());
  }
  for (const Soc& soc : kSocs) names.push_back(soc.name);
  return c10::Join(", ", names);
}

Selection from_environment() {
  const Soc* soc = find_soc(variable(kChipVariable));
  const auto toolkit = std::ranges::find_if(kToolkits, spells(variable(kToolkitVariable)));
  return {soc ? soc : &kSocs[kChips[0].default_soc], soc != nullptr,
          toolkit == kToolkits.end() ? kToolkits.back() : *toolkit};
}

}  // namespace

Selection read_selection() {
  const Selection found = from_environment();
  const std::string_view chip = variable(kChipVariable), toolkit = variable(kToolkitVariable);
  SIM_CHECK(chip.empty() || found.is_named, ACL_ERROR_INVALID_PARAM, kChipVariable, " is '", chip, "'; it accepts ",
            chip_names());
  SIM_CHECK(toolkit.empty() || spells(toolkit)(found.toolkit), ACL_ERROR_INVALID_PARAM, kToolkitVariable, " is '",
            toolkit, "'; it accepts ", c10::Join(", ", kToolkits));
  return found;
}

void select(const Selection& selection) {
  g_selection = selection;
  g_is_settled = true;
  const std::string chip = selection.is_named ? json::quote(kChips[selection.soc->chip].name) : "null";
  journal::append(c10::str(R"({"record": "start", "chip": )", chip, "}"));
}

Selection selection() {
  return g_is_settled ? g_selection : from_environment();
}

bool toolkit_has(std::string_view op) {
  return find_entry(op).since <= std::ranges::find(kToolkits, selection().toolkit) - kToolkits.begin();
}

}  // namespace npusim::chips
