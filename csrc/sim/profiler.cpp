// The entry points through which torch_npu.profiler starts the vendor's profiler. The client records the host's side
// itself, and writes its trace from that alone if these leave no data behind.
#include <cstdio>
#include <mutex>

#include "sim/base/entry.h"

namespace {

// A configuration chooses devices and hardware counters. Nothing here depends on it, so one object stands for all.
struct ProfilerConfig {
} g_profiler_config;

int take_profiler_config(const char* call, const ProfilerConfig* config) {
  return npusim::entry(call, [&] {
    SIM_CHECK(config == &g_profiler_config, ACL_ERROR_INVALID_PARAM, "'config' is not from aclprofCreateConfig");
  });
}

}  // namespace

SIM_EXPORT aclError aclprofInit(const char* path, size_t /*length*/) {
  return npusim::entry(__func__, [&] {
    SIM_CHECK_POINTER(path);
    static std::once_flag said;
    std::call_once(said, [] {
      std::fputs("npu simulator: the vendor's profiler is not simulated, so the trace has only the host's side\n",
                 stderr);
    });
  });
}

SIM_EXPORT ProfilerConfig* aclprofCreateConfig(uint32_t* devices, uint32_t /*count*/, int /*metrics*/,
                                               const void* /*events*/, uint64_t /*kinds of data*/) {
  return npusim::entry(__func__, [&] { SIM_CHECK_POINTER(devices); }) == ACL_SUCCESS ? &g_profiler_config : nullptr;
}

SIM_EXPORT aclError aclprofStart(const ProfilerConfig* config) {
  return take_profiler_config(__func__, config);
}

SIM_EXPORT aclError aclprofStop(const ProfilerConfig* config) {
  return take_profiler_config(__func__, config);
}

SIM_EXPORT aclError aclprofDestroyConfig(const ProfilerConfig* config) {
  return take_profiler_config(__func__, config);
}

SIM_EXPORT aclError aclprofFinalize() {
  return npusim::entry(__func__, [] {});
}
