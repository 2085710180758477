#include "sim/base/acceptance.h"

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <mutex>

#include "ascend/npusim.h"
#include "sim/base/global.h"

namespace npusim {
namespace {

// npusimAccept describes the fields.
struct Accepted {
  std::string kind, subject, cause, file, code;
};

struct Baseline {
  std::mutex mutex;
  std::multimap<std::string, Accepted> by_function;
};

// Neither spaces nor the file's encoding tell one line from another.
std::string essence_of(std::string code) {
  std::erase_if(code, [](unsigned char c) { return c <= ' ' || c > '~'; });
  return code;
}

// "train.py" and 12, or nothing and 0.
std::pair<std::string, long> file_and_line(const std::string& place) {
  const size_t colon = place.rfind(':');
  if (colon == std::string::npos) return {};
  return {place.substr(0, colon), std::atol(place.c_str() + colon + 1)};
}

std::string code_at(const std::string& file, long number) {
  std::ifstream source(file);
  std::string line;
  while (number > 0 && std::getline(source, line)) --number;
  return number == 0 ? essence_of(line) : "";
}

bool is_same_file(const std::string& accepted, const std::string& file) {
  return file == accepted || (!accepted.empty() && file.ends_with("/" + accepted));
}

// "aclnnInplaceNeg", "aten::neg_.out" and "neg" are one.
std::string bare_name(std::string_view name) {
  if (const size_t scope = name.find("::"); scope != std::string_view::npos) {
    name = name.substr(scope + 2, name.find('.') - scope - 2);
  }
  for (const std::string_view prefix : {"aclnnInplace", "aclnn", "torch_npu."}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  std::string bare;
  for (const unsigned char c : name) {
    if (std::isalnum(c)) bare += static_cast<char>(std::tolower(c));
  }
  return bare;
}

}  // namespace

bool is_in_baseline(const Candidate& finding) {
  const auto [file, number] = file_and_line(finding.origin);
  auto& baseline = global<Baseline>();
  const std::lock_guard lock(baseline.mutex);
  const auto [first, last] = baseline.by_function.equal_range(finding.function);
  if (first == last) return false;
  const std::string code = code_at(file, number);
  const auto matches = [&, &file = file](const auto& item) {
    const Accepted& each = item.second;
    return each.kind == finding.kind && (each.subject.empty() || each.subject == finding.subject) &&
           (each.cause.empty() || each.cause == finding.cause) && is_same_file(each.file, file) && each.code == code;
  };
  return std::any_of(first, last, matches);
}

bool is_allowed_now(const Candidate& finding) {
  const char* allowed = std::getenv("NPU_SIM_ALLOW");
  if (!allowed) return false;
  // A bug's headline begins with its own kind, such as "race".
  const std::string_view kind_of_bug = finding.kind == "bug" ? finding.cause.substr(0, finding.cause.find(':')) : "";
  const std::string names[] = {bare_name(finding.kind), bare_name(kind_of_bug), bare_name(finding.subject)};
  return std::ranges::any_of(c10::split(allowed, ','), [&](std::string_view word) {
    return !bare_name(word).empty() && std::ranges::count(names, bare_name(word)) > 0;
  });
}

}  // namespace npusim

void npusimAccept(const char* kind, const char* subject, const char* cause, const char* file, const char* function,
                  const char* code) {
  using namespace npusim;
  const std::lock_guard lock(global<Baseline>().mutex);
  global<Baseline>().by_function.emplace(function, Accepted{kind, subject, cause, file, essence_of(code)});
}
