// Chooses a runtime, loads it with dlopen, and finds its symbols. Failures are std::runtime_error.
#pragma once

#include <filesystem>
#include <string>

#pragma GCC visibility push(default)
namespace ascend {

struct Runtime {
  std::string name;            // "cann" or "sim"
  std::string reason;          // why this one was chosen
  std::filesystem::path root;  // the directory that holds lib64/
};

// The runtime in use or, until one is loaded, the one that the environment now selects.
Runtime runtime();

// Each loads the runtime if need be. The `find` forms return null for a symbol that is absent.
void* find_runtime_symbol(const char* name);
void* find_operator_symbol(const char* name);
void* require_symbol(const char* name);

// Why find_operator_symbol() has nothing for an operator.
std::string explain_missing_operator(const std::string& name);

}  // namespace ascend
#pragma GCC visibility pop

// The runtime's definition of a function that acl.h, aclnn.h or hccl.h declares, looked up once per call site.
#define ASCEND_FUNCTION(name)                                                                        \
  ([] {                                                                                              \
    static const auto function = reinterpret_cast<decltype(&name)>(::ascend::require_symbol(#name)); \
    return function;                                                                                 \
  }())
