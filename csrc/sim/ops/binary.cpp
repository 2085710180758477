// Pointwise operators of two or three operands.
#include "sim/ops/rules.h"

namespace npusim {

// clang-format off
SIM_TWINS(aclnnAdd, aclnnInplaceAdd, pointwise, [](In a, In b, Value alpha, Out out) { at::cpu::add_out(out, a, b, alpha); });
SIM_TWINS(aclnnAdds, aclnnInplaceAdds, pointwise, [](In a, Value b, Value alpha, Out out) { at::cpu::add_out(out, a, at::native::wrapped_scalar_tensor(b), alpha); });
// clang-format on

}  // namespace npusim
