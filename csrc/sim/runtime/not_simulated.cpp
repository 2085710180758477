// Entry points that torch_npu links against but that are not simulated. Each fails, and says so by name.
#include <cstdio>

#include "sim/base/entry.h"
#include "sim/base/findings.h"

namespace npusim {
namespace {

constexpr const char* kProfiler = "the vendor's profiler and dumps";
constexpr const char* kKernels = "launching device kernels";

// The status is not "feature unsupported", which torch_npu only logs before it carries on with unwritten results. The
// message is also printed, for callers that look at no status.
int not_simulated(const char* name, const char* feature) {
  return entry(name, [&] {
    const std::string words = note_gap(name, " is not simulated; it is part of ", feature);
    std::fprintf(stderr, "npu simulator: %s\n", words.c_str());
    throw Error(ACL_ERROR_INTERNAL_ERROR, c10::str("this call is not simulated; it is part of ", feature));
  });
}

}  // namespace

// Parameters are left out: a C caller may pass arguments that the function does not read.
#define SIM_ABSENT(name, feature)         \
  SIM_EXPORT int name() {                 \
    return not_simulated(#name, feature); \
  }

// For a function whose result is not a status.
#define SIM_ABSENT_VALUE(name, feature) \
  SIM_EXPORT void* name() {             \
    not_simulated(#name, feature);      \
    return nullptr;                     \
  }

SIM_ABSENT(MsprofRegisterCallback, kProfiler)
SIM_ABSENT(MsprofReportAdditionalInfo, kProfiler)
SIM_ABSENT(MsprofReportApi, kProfiler)
SIM_ABSENT(MsprofReportCompactInfo, kProfiler)
SIM_ABSENT(aclmdlFinalizeDump, kProfiler)
SIM_ABSENT(aclmdlInitDump, kProfiler)
SIM_ABSENT(aclmdlSetDump, kProfiler)
SIM_ABSENT_VALUE(MsprofGetHashId, kProfiler)
SIM_ABSENT_VALUE(MsprofSysCycleTime, kProfiler)

SIM_ABSENT(aclrtBinaryGetFunction, kKernels)
SIM_ABSENT(aclrtBinaryLoadFromData, kKernels)
SIM_ABSENT(aclrtGetFunctionAddr, kKernels)
SIM_ABSENT(rtDevBinaryRegister, kKernels)
SIM_ABSENT(rtFunctionRegister, kKernels)
SIM_ABSENT(rtGetC2cCtrlAddr, kKernels)
SIM_ABSENT(rtKernelLaunch, kKernels)

}  // namespace npusim
