// What happens to a call that breaks a limit. It is a finding. With a chip named it fails, and otherwise it runs on.
#pragma once

#include <c10/util/FunctionRef.h>
#include <c10/util/SmallVector.h>

#include "sim/chips/value.h"

namespace npusim::chips {

struct Limit;

// Whether the name is that of one of PyTorch's ops, such as "aten::mv", which torch_npu itself limits.
inline bool is_torch_op(std::string_view name) {
  return name.find("::") != std::string_view::npos;
}

// Whether breaking this limit matters under the selected chip.
bool applies(const Limit& limit);

// The names of the chip that is named, or else of all.
std::vector<std::string_view> judged_chips();

// Hands the refusal in, and may throw it. `passed` says what broke the limit, as in "x is int16".
void refuse(std::string_view op, const Limit& limit, c10::function_ref<std::string()> passed, bool may_raise = true);

// The limits that one call breaks. Several rows or tensors may break them in the same words, which is one refusal.
class Breaches {
 public:
  void refuse(std::string_view op, const Limit& limit, c10::function_ref<std::string()> passed, bool may_raise = true);

  // Judges the limit's condition, with a value for each of its arguments.
  void check_condition(std::string_view op, const Limit& limit, c10::ArrayRef<Value> values, bool may_raise = true);

 private:
  c10::SmallVector<const Limit*, 4> broken_;
};

using Arguments = std::initializer_list<std::pair<std::string_view, Value>>;

// Applies the limits on a call that is not an operator. `passed` stands in the message for the arguments' values.
void check_call(std::string_view call, Arguments arguments, std::string_view passed = {});

}  // namespace npusim::chips
