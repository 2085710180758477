// Which findings the user has accepted: in a baseline, or for the test that is running.
#pragma once

#include <string>
#include <string_view>

namespace npusim {

// What of a finding decides whether it is accepted.
struct Candidate {
  std::string_view kind, subject, cause;
  std::string origin, function;
};

// It may read the line of source, so keep the answer.
bool is_in_baseline(const Candidate& finding);

// NPU_SIM_ALLOW has kinds and operators, separated by commas. A test's subprocesses inherit it.
bool is_allowed_now(const Candidate& finding);

}  // namespace npusim
