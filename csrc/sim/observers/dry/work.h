// What a dry run does with work that computes: see Note [Unknown values].
#pragma once

#include "sim/observers/dry/unknown.h"
#include "sim/runtime/work.h"

namespace npusim::dry {

// Whether the work may lead to a guess, for which the user's line is needed.
bool may_guess(const Work& work);

// Runs the work if it is small, and otherwise gives its outputs stand-ins.
void compute_or_skip(const Work& work, Observer::Run run, Unknowns& unknowns, const std::string& location);

}  // namespace npusim::dry
