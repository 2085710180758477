#include "sim/base/config.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>
#include <sstream>

#include "sim/base/entry.h"

namespace npusim {
namespace {

constexpr aclError kNoDevice = 207004;

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  return value && *value ? std::optional<std::string>(value) : std::nullopt;
}

std::optional<uint64_t> number(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

int installed_devices() {
  const auto text = variable("NPU_SIM_DEVICES");
  if (!text) return 8;
  const auto count = number(*text);
  SIM_CHECK(count && *count >= 1 && *count <= kMaxDevices, ACL_ERROR_INVALID_PARAM, "NPU_SIM_DEVICES is '", *text,
            "'; it accepts a whole number from 1 to ", kMaxDevices);
  return static_cast<int>(*count);
}

std::vector<int> listed_cards(int installed) {
  const char* text = std::getenv("ASCEND_RT_VISIBLE_DEVICES");
  std::vector<int> cards(text ? 0 : installed);
  std::iota(cards.begin(), cards.end(), 0);
  std::istringstream list(text ? text : "");
  for (std::string item; std::getline(list, item, ',');) {
    const auto index = number(item);
    SIM_CHECK(index && *index <= INT32_MAX && std::ranges::count(cards, static_cast<int>(*index)) == 0,
              ACL_ERROR_INVALID_PARAM, "ASCEND_RT_VISIBLE_DEVICES is '", text,
              "'; it accepts distinct indices from 0 to ", installed - 1, ", separated by commas");
    cards.push_back(static_cast<int>(*index));
  }
  SIM_CHECK(
      std::ranges::is_sorted(cards), kNoDevice, "ASCEND_RT_VISIBLE_DEVICES is '", text,
      "'; it must be in ascending order, or a card's runtime finds no device. Source: gpustack/gpustack issue 2527");
  return cards;
}

std::optional<size_t> memory_asked_for() {
  const auto text = variable("NPU_SIM_MEMORY");
  if (!text) return std::nullopt;
  const size_t unit = std::string_view("KMGT").find(static_cast<char>(std::toupper(text->back())));
  const bool has_unit = unit != std::string_view::npos;
  const int shift = has_unit ? 10 * static_cast<int>(unit + 1) : 0;
  const auto count = number(std::string_view(*text).substr(0, text->size() - has_unit));
  SIM_CHECK(count && *count >= 1 && *count <= (uint64_t{1} << 40 >> shift), ACL_ERROR_INVALID_PARAM,
            "NPU_SIM_MEMORY is '", *text,
            "'; it accepts a size of up to 1T, in bytes or with K, M, G or T, as in 512M");
  return *count << shift;
}

bool is_on(const char* name) {
  const std::string text = variable(name).value_or("0");
  SIM_CHECK(text == "0" || text == "1", ACL_ERROR_INVALID_PARAM, name, " is '", text, "'; it accepts 0 or 1");
  return text == "1";
}

Modes read_modes() {
  const bool dry = is_on("NPU_SIM_DRY"), finds_nan = is_on("NPU_SIM_CHECK_NAN");
  SIM_CHECK(!dry || !finds_nan, ACL_ERROR_INVALID_PARAM,
            "NPU_SIM_CHECK_NAN needs real values, which NPU_SIM_DRY does not compute");
  return {.checked = is_on("NPU_SIM_CHECK"),
          .finds_nan = finds_nan,
          .dry = dry,
          .dry_downloads = is_on("NPU_SIM_DRY_COPIES"),
          .alone = dry && variable("NPU_SIM_DRY_RANKS")};
}

}  // namespace

Config read_config(size_t total_mib, size_t usable_mib) {
  constexpr size_t kAssumedMib = 32 << 10;
  trace::start_from_environment();
  const std::optional<size_t> asked = memory_asked_for();
  const size_t capacity = asked.value_or((total_mib ? total_mib : kAssumedMib) << 20);
  const size_t usable = asked || !usable_mib ? capacity : usable_mib << 20;
  const int installed = installed_devices();
  std::vector<int> cards = listed_cards(installed);
  // A card's runtime drops these in silence (vllm-project/vllm-ascend pull 10227).
  const size_t dropped = std::erase_if(cards, [&](int card) { return card >= installed; });
  return {.devices = static_cast<int>(cards.size()),
          .capacity = capacity,
          .usable = usable,
          .modes = read_modes(),
          .cards = cards,
          .has_dropped_ids = dropped > 0};
}

}  // namespace npusim
