#include "sim/ascendc/reporter.h"

#include <mutex>

#include "sim/base/global.h"

namespace npusim::ascendc {
namespace {

struct Printed {
  std::mutex mutex;
  std::set<std::string> findings;
};

// Outside a run there is no summary to show a finding that does not raise.
void print_once(const Bug& bug) {
  if (journal::is_open()) return;
  const std::lock_guard lock(global<Printed>().mutex);
  if (!global<Printed>().findings.insert(bug.summary + bug.place.origin).second) return;
  std::fprintf(stderr, "npu simulator: %s: %s\n", bug.severity == Severity::kError ? "error" : "warning",
               bug.report().c_str());
}

}  // namespace

std::string Statement::describe() const {
  return c10::str(name ? name : "the kernel's start", *file ? " at " : "", location());
}

std::string bytes_text(int64_t count) {
  std::string digits = std::to_string(count);
  for (int at = static_cast<int>(digits.size()) - 3; at > (count < 0); at -= 3) digits.insert(at, ",");
  return digits + (count == 1 ? " byte" : " bytes");
}

bool Reporter::is_new(std::string_view summary) const {
  return !reported_.contains({statement, summary});
}

Bug Reporter::bug_of(const Problem& problem, Severity severity) const {
  const std::string subject = "the Ascend C kernel " + kernel_;
  Bug bug{problem.kind, std::string(problem.summary), problem.details, std::string(problem.fix), launch_, subject,
          severity};
  bug.details.push_back(c10::str("in ", block < 0 ? "" : block_name() + " of ", subject,
                                 launch_.line.empty() ? "" : ", launched at ", launch_.line));
  if (*statement.file) {
    bug.place.line = bug.place.origin = statement.location();
    bug.place.function = kernel_;
  }
  return bug;
}

void Reporter::warn(const Problem& problem) {
  if (!is_checking_ || !remember(problem)) return;
  const Bug bug = bug_of(problem, Severity::kWarning);
  report_bug(bug);
  print_once(bug);
}

void Reporter::error(const Problem& problem) {
  if (remember(problem)) report_bug(bug_of(problem, Severity::kError));
}

void Reporter::late_error(const Problem& problem) {
  const Bug bug = bug_of(problem, Severity::kError);
  if (is_checking_) return report_bug(bug);
  const std::string cause = c10::str(bug.kind, ": ", bug.summary);
  note({.kind = "bug", .subject = bug.subject, .cause = cause, .reason = bug.report(), .place = bug.place});
  print_once(bug);
}

void Reporter::fatal(const Problem& problem) {
  throw fatal_bug(bug_of(problem, Severity::kError));
}

uint16_t Reporter::number_of(const Statement& which) {
  if (statements_.size() > UINT16_MAX) return UINT16_MAX;
  const auto [found, is_added] = numbers_.try_emplace(which, statements_.size());
  if (is_added) statements_.push_back(which);
  return found->second;
}

}  // namespace npusim::ascendc
