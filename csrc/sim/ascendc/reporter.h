// Turns what goes wrong in a launch into findings, each placed at a line of the kernel.
#pragma once

#include <map>
#include <set>

#include "sim/ascendc/include/ascendc/core.h"
#include "sim/base/findings.h"

namespace npusim::ascendc {

// A call in a kernel's source. A name of null stands for the kernel's start.
struct Statement {
  const char* name = nullptr;
  const char* file = "";
  int line = 0;

  auto operator<=>(const Statement&) const = default;
  std::string location() const { return *file ? c10::str(file, ":", line) : ""; }
  std::string describe() const;
};

struct Problem {
  std::string_view kind;
  std::string_view summary;
  std::vector<std::string> details;
  std::string_view fix;
};

class Reporter {
 public:
  Reporter(std::string kernel, Place launch, bool is_checking)
      : kernel_(std::move(kernel)), launch_(std::move(launch)), is_checking_(is_checking) {}

  // What the reports below are about. The block is empty for the launch as a whole.
  Statement statement;
  int64_t block = -1;
  bool is_cube = false;

  // Each statement has one finding with a summary, so ask this before putting a report together in a loop.
  bool is_new(std::string_view summary) const;

  // Only checked mode has warnings.
  void warn(const Problem& problem);

  // Throws, unless the run lets it through.
  void error(const Problem& problem);

  // For an error after which the kernel's results are still there. It raises only in checked mode.
  void late_error(const Problem& problem);

  [[noreturn]] void fatal(const Problem& problem);

  // A small number for a statement, never 0.
  uint16_t number_of(const Statement& which);
  const Statement& statement_at(uint16_t number) const { return statements_[number]; }

  std::string block_name() const { return c10::str(is_cube ? "the cube core of block " : "block ", block); }

 private:
  Bug bug_of(const Problem& problem, Severity severity) const;
  bool remember(const Problem& problem) { return reported_.emplace(statement, problem.summary).second; }

  const std::string kernel_;
  const Place launch_;
  const bool is_checking_;
  std::set<std::pair<Statement, std::string_view>> reported_;
  std::map<Statement, uint16_t> numbers_;
  std::vector<Statement> statements_{1};
};

// As in 1,632 bytes.
std::string bytes_text(int64_t count);

}  // namespace npusim::ascendc
