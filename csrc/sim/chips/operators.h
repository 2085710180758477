// Applies the profiles to operators.
#pragma once

namespace npusim {

class Call;

namespace chips {

// Runs in phase one, before the shape function. See refusals.h for what becomes of a call that breaks a limit.
void check_operator(const Call& call);

}  // namespace chips
}  // namespace npusim
