// The runtime's C interface, as far as npu_backend declares it, for host code that launches kernels.
#pragma once

#include <cstdarg>
#include <cstdio>

#include "../../../include/_detail/ascend/aclnn.h"

constexpr aclError ACL_ERROR_NONE = ACL_SUCCESS;

enum aclLogLevel { ACL_DEBUG, ACL_INFO, ACL_WARNING, ACL_ERROR };

// There is no log file, so errors go to stderr, and the rest nowhere.
inline void aclAppLog(aclLogLevel level, const char* function, const char* file, uint32_t line, const char* format,
                      ...) {
  if (level < ACL_ERROR) return;
  std::va_list arguments;
  va_start(arguments, format);
  std::fprintf(stderr, "%s:%u: %s: ", file, line, function);
  std::vfprintf(stderr, format, arguments);
  std::fputc('\n', stderr);
  va_end(arguments);
}
