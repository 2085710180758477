// Which findings the user has accepted: in a baseline, or for the test that is running.
#pragma once

#include "sim/base/findings.h"

namespace npusim {

// The function of its origin or, in a backward pass, the name of the node.
std::string function_of(const Finding& finding);

// It may read the line of source, so keep the answer.
bool is_in_baseline(const Finding& finding);

// NPU_SIM_ALLOW has kinds and operators, separated by commas. A test's subprocesses inherit it.
bool is_allowed_now(const Finding& finding);

}  // namespace npusim
