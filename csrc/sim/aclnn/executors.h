// Note [An executor that is never launched]
// A client that fails between the two phases, as when it has no memory for the workspace, has no call by which to give
// its executor back. So one is freed once memory that it names has been freed, or once more executors are waiting on
// its device than any client's task queue holds.
#pragma once

#include "sim/aclnn/call.h"

namespace npusim {

using CallPtr = std::unique_ptr<Call, Work::Release>;

CallPtr begin_call(const Operator& op);

// Between the two phases the client holds the call. take_call() throws unless it still holds this one.
aclOpExecutor* give_call(CallPtr call);
CallPtr take_call(aclOpExecutor* executor);

}  // namespace npusim
