#pragma once

#include <string>

#pragma GCC visibility push(default)
namespace npu {

// `observer` is called, on the thread that made the call, the first time that each op is counted as a fallback.
void set_fallback_observer(void (*observer)(const std::string& op));

}  // namespace npu
#pragma GCC visibility pop
