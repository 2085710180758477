// The ops that torch_npu runs on the host's CPU.
#pragma once

namespace npusim::chips {

// Whether this thread is in another client's kernel for such an op. No card will meet the operators that it launches,
// so no limit applies to them.
bool stands_in_for_the_host();

}  // namespace npusim::chips
