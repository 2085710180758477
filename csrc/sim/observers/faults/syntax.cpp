#include "sim/observers/faults/syntax.h"

#include <dlfcn.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <sstream>
#include <utility>

#include <torch/csrc/jit/frontend/edit_distance.h>

#include "ascend/vendors.h"
#include "sim/aclnn/operator.h"
#include "sim/base/config.h"
#include "sim/base/error.h"

namespace npusim::faults {
namespace {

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

// A package's library stays loaded, as it does once a client has searched it.
bool is_operator(const std::string& name) {
  return find_operator(name) || std::ranges::any_of(ascend::vendor_libraries(), [&](const auto& path) {
           void* library = dlopen(path.c_str(), RTLD_LAZY);
           return library && dlsym(library, (name + "GetWorkspaceSize").c_str());
         });
}

const char* nearest_operator(const std::string& name) {
  const auto distance = [&](const Operator* op) {
    return strcasecmp(name.c_str(), op->name) == 0 ? 0 : torch::jit::ComputeEditDistance(name.c_str(), op->name, 0);
  };
  return (*std::ranges::min_element(built_in_operators(), {}, distance))->name;
}

}  // namespace

std::vector<Fault> parse(std::string_view list, const char* source) {
  std::vector<Fault> faults;
  std::istringstream items{std::string(list)};
  for (std::string item; std::getline(items, item, ',');) {
    const auto fault = parse_one(item);
    SIM_CHECK(fault, ACL_ERROR_INVALID_PARAM, source, " is '", list, "'; it accepts allocation, operator=aclnnNAME, ",
              "kernel=aclnnNAME, collective, delay=SECONDS or device=INDEX, each with an optional @NTH and *TIMES, ",
              "separated by commas");
    SIM_CHECK((fault->kind != Kind::kOperator && fault->kind != Kind::kKernel) || is_operator(fault->subject),
              ACL_ERROR_INVALID_PARAM, source, " is '", list, "', but '", fault->subject,
              "' is neither simulated nor in a deployed package; did you mean ", nearest_operator(fault->subject), "?");
    faults.push_back(*fault);
  }
  return faults;
}

}  // namespace npusim::faults
