// Applies the chips' profiles to operators.
#pragma once

namespace npusim {

class Call;

// Runs in phase one, before the shape function. chips/refusals.h says what becomes of a call that breaks a limit.
void check_limits(const Call& call);

}  // namespace npusim
