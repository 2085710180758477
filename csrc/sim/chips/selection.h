// The chip and the toolkit that the environment names.
#pragma once

#include "sim/chips/profiles.h"

namespace npusim::chips {

struct Selection {
  const Soc* soc = nullptr;
  bool is_named = false;  // false if the SoC is only the default
  std::string_view toolkit;
};

// Reads NPU_SIM_CHIP and NPU_SIM_CANN. Throws an Error that names the variable and what it accepts.
Selection read_selection();

// aclInit settles the selection for the rest of the process, and tells the run.
void select(const Selection& selection);

// Before aclInit this follows the environment, with the default for a bad value, which aclInit will report.
Selection selection();

// Whether the selected toolkit has this operator.
bool toolkit_has(std::string_view op);

}  // namespace npusim::chips
