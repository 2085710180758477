#include "sim/runtime/faults.h"

#include <charconv>
#include <map>
#include <mutex>
#include <optional>
#include <sstream>
#include <utility>

#include "sim/runtime/config.h"
#include "sim/runtime/entry.h"

namespace npusim::faults {
namespace {

struct Armed {
  Fault fault;
  uint64_t occasions = 0;
  uint64_t strikes = 0;
};

struct Table {
  std::mutex mutex;
  std::map<int, Armed> faults;
  int next_token = 0;
};

template <class Number>
bool read(std::string_view text, Number& number, Number lowest, Number highest) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() && number >= lowest && number <= highest;
}

// Cuts `mark`, and what follows it, off the text.
std::optional<std::string_view> take_suffix(std::string_view& text, char mark) {
  const size_t at = text.rfind(mark);
  if (at == std::string_view::npos) return std::nullopt;
  return std::exchange(text, text.substr(0, at)).substr(at + 1);
}

std::optional<Fault> parse_one(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  Fault fault;
  for (const auto& [mark, count] : {std::pair('*', &fault.times), std::pair('@', &fault.nth)}) {
    const auto digits = take_suffix(text, mark);
    if (digits && !read(*digits, *count, uint64_t{1}, UINT64_MAX)) return std::nullopt;
  }
  const auto value = take_suffix(text, '=');
  bool valid = false;
  if (text == "allocation" || text == "collective") {
    fault.kind = text == "allocation" ? Kind::kAllocation : Kind::kCollective;
    valid = !value;
  } else if (text == "operator" || text == "kernel") {
    fault.kind = text == "operator" ? Kind::kOperator : Kind::kKernel;
    fault.subject = value.value_or("");
    valid = fault.subject.starts_with("acl") && fault.subject.find(' ') == std::string::npos;
  } else if (text == "delay") {
    fault.kind = Kind::kDelay;
    valid = value && read(*value, fault.seconds, 0.0, 86400.0);
  } else if (int device = 0; text == "device") {
    fault.kind = Kind::kDevice;
    valid = value && read(*value, device, 0, kMaxDevices - 1);
    fault.subject = std::to_string(device);
  }
  return valid ? std::optional(fault) : std::nullopt;
}

template <class Strike>
void count_occasion(Kind kind, std::string_view subject, Strike&& strike) {
  auto& table = global<Table>();
  std::lock_guard lock(table.mutex);
  for (auto& [token, armed] : table.faults) {
    if (armed.fault.kind != kind || armed.fault.subject != subject) continue;
    if (++armed.occasions < armed.fault.nth || armed.strikes == armed.fault.times) continue;
    ++armed.strikes;
    strike(armed.fault);
  }
}

}  // namespace

std::atomic<int> g_armed{0};

std::vector<Fault> parse(std::string_view list, const char* source) {
  std::vector<Fault> faults;
  std::istringstream items{std::string(list)};
  for (std::string item; std::getline(items, item, ',');) {
    const auto fault = parse_one(item);
    SIM_CHECK(fault, ACL_ERROR_INVALID_PARAM, source, " is '", list, "'; it accepts allocation, operator=aclnnNAME, ",
              "kernel=aclnnNAME, collective, delay=SECONDS or device=INDEX, each with an optional @NTH and *TIMES, ",
              "separated by commas");
    faults.push_back(*fault);
  }
  return faults;
}

int add(const Fault& fault) {
  auto& table = global<Table>();
  std::lock_guard lock(table.mutex);
  table.faults[table.next_token].fault = fault;
  ++g_armed;
  return table.next_token++;
}

bool strikes(Kind kind, std::string_view subject) {
  bool struck = false;
  if (armed()) count_occasion(kind, subject, [&](const Fault&) { struck = true; });
  return struck;
}

double delay() {
  double seconds = 0;
  if (armed()) count_occasion(Kind::kDelay, {}, [&](const Fault& fault) { seconds += fault.seconds; });
  return seconds;
}

void check_device(int device) {
  SIM_CHECK(!armed() || !strikes(Kind::kDevice, std::to_string(device)), ACL_ERROR_RT_DRV_INTERNAL_ERROR, "device ",
            device, " is lost (an injected fault)");
}

}  // namespace npusim::faults

using namespace npusim;

SIM_EXPORT aclError npusimAddFault(const char* text, int* token) {
  return entry(__func__, [&] {
    SIM_CHECK(text && token, ACL_ERROR_INVALID_PARAM, "an argument is null");
    const auto parsed = faults::parse(text, "the fault");
    SIM_CHECK(parsed.size() == 1, ACL_ERROR_INVALID_PARAM, "'", text, "' is not one fault");
    *token = faults::add(parsed[0]);
  });
}

SIM_EXPORT aclError npusimRemoveFault(int token, uint64_t* strikes) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(strikes);
    auto& table = global<faults::Table>();
    std::lock_guard lock(table.mutex);
    const auto node = table.faults.extract(token);
    SIM_CHECK(node, ACL_ERROR_INVALID_PARAM, "there is no fault ", token);
    *strikes = node.mapped().strikes;
    --faults::g_armed;
  });
}
