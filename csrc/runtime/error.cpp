#include "runtime/error.h"

#include "runtime/interrupt.h"

namespace npu {

std::string describe_failure(const char* call, int status) {
  const char* recent = ASCEND_FUNCTION(aclGetRecentErrMsg)();
  std::string_view message = recent ? recent : "the runtime gave no message";
  if (const std::string prefix = c10::str(call, ": "); message.starts_with(prefix))
    message.remove_prefix(prefix.size());
  return c10::str(call, " failed with status ", status, ": ", message);
}

void throw_failure(const char* call, int status) {
  const std::string message = describe_failure(call, status);
  rethrow_interrupt();
  TORCH_CHECK(false, message);
}

void warn_if_failed(int status, const char* call) noexcept {
  if (status != ACL_SUCCESS) TORCH_WARN(describe_failure(call, status));
}

}  // namespace npu
