// The two phases that every operator has.
#pragma once

#include <c10/util/FunctionRef.h>

#include "sim/aclnn/call.h"

namespace npusim {

// aclnnXGetWorkspaceSize. `add_arguments` turns the C arguments into the call's.
aclnnStatus plan(const Operator& op, uint64_t* size, aclOpExecutor** executor,
                 c10::function_ref<void(Call&)> add_arguments) noexcept;

// aclnnX.
aclnnStatus launch(const char* name, void* workspace, uint64_t size, aclOpExecutor* executor,
                   aclrtStream stream) noexcept;

}  // namespace npusim
