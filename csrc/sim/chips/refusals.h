// What happens to a call that breaks a limit: it fails, or it runs and is listed when the program ends.
#pragma once

#include <c10/util/FunctionRef.h>

#include "sim/chips/value.h"

namespace npusim::chips {

struct Limit;

// Whether breaking this limit matters under the selected chip.
bool applies(const Limit& limit);

// Records the refusal, and throws it if the limit is enforced. `passed` says what broke it, as in "x is int16".
void refuse(std::string_view op, const Limit& limit, c10::function_ref<std::string()> passed);

// Judges the limit's condition, with a value for each of its arguments. It holds if an argument is absent.
void check_condition(std::string_view op, const Limit& limit, c10::ArrayRef<Value> values);

// Applies the limits on a call that is not an operator.
void check_call(std::string_view call, std::initializer_list<std::pair<std::string_view, Value>> arguments);

}  // namespace npusim::chips
