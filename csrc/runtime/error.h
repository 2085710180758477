// The one check of a vendor call.
#pragma once

#include <c10/util/Exception.h>

#include "ascend/acl.h"
#include "ascend/loader.h"

#pragma GCC visibility push(default)
namespace npu {

// "<call> failed with status <status>: <the runtime's message>"
std::string describe_failure(const char* call, int status);

[[noreturn]] void throw_failure(const char* call, int status);

inline void check(int status, const char* call) {
  if (status != ACL_SUCCESS) [[unlikely]]
    throw_failure(call, status);
}

// For destructors.
void warn_if_failed(int status, const char* call) noexcept;

}  // namespace npu
#pragma GCC visibility pop

#define NPU_CALL(name, ...) ::npu::check(ASCEND_FUNCTION(name)(__VA_ARGS__), #name)
#define NPU_CALL_OR_WARN(name, ...) ::npu::warn_if_failed(ASCEND_FUNCTION(name)(__VA_ARGS__), #name)
