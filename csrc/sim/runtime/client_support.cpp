// Entry points that torch_npu needs in order to start, and that have nothing to act on here.
#include <array>

#include "sim/base/entry.h"
#include "sim/chips/selection.h"
#include "sim/runtime/device.h"

using namespace npusim;

namespace {

struct SystemOptions {
  std::array<std::atomic<int64_t>, 16> values{};

  std::atomic<int64_t>& operator[](int option) {
    SIM_CHECK(option >= 0 && option < std::ssize(values), ACL_ERROR_INVALID_PARAM, "there is no option ", option);
    return values[option];
  }
};

}  // namespace

// The options choose deterministic kernels and the like. They are remembered, and change nothing.
SIM_EXPORT aclError aclrtSetSysParamOpt(int option, int64_t value) {
  return entry(__func__, [&] { global<SystemOptions>()[option] = value; });
}

SIM_EXPORT aclError aclrtCtxSetSysParamOpt(int option, int64_t value) {
  return entry(__func__, [&] { global<SystemOptions>()[option] = value; });
}

SIM_EXPORT aclError aclrtGetSysParamOpt(int option, int64_t* value) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(value);
    *value = global<SystemOptions>()[option];
  });
}

// Only the legacy operator compiler reads these.
SIM_EXPORT aclError aclSetCompileopt(int, const char*) {
  return entry(__func__, [] {});
}

// Operators end by themselves, and collectives have a timeout of their own.
SIM_EXPORT aclError aclrtSetOpExecuteTimeOut(uint32_t) {
  return entry(__func__, [] {});
}

SIM_EXPORT aclError aclrtSetOpWaitTimeout(uint32_t) {
  return entry(__func__, [] {});
}

// On a 910A or 310P, torch_npu has its streams flag overflows. Here an overflow gives inf, as on later chips.
SIM_EXPORT aclError aclrtSetStreamOverflowSwitch(aclrtStream, uint32_t) {
  return entry(__func__, [] {});
}

// Kind 0 is the number of cube cores and 1 that of vector cores. What no source gives, such as cache sizes, is 0.
SIM_EXPORT aclError aclGetDeviceCapability(uint32_t, int kind, int64_t* value) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(value);
    const chips::Soc& soc = *chips::selection().soc;
    *value = 0;
    if (kind == 0) *value = soc.cube_cores;
    if (kind == 1) *value = soc.vector_cores;
  });
}

// The client's own log, which a toolkit writes to its log directory.
SIM_EXPORT void aclAppLog(int, const char*, const char*, uint32_t, const char*, ...) {}

// torch_npu reads a string from the start of `version`, and picks operators by it. Without one it sends some to the
// legacy interface, and from 8.3 on it relies on the default device that aclInit's file names.
SIM_EXPORT aclError aclsysGetCANNVersion(int, char* version) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(version);
    *std::ranges::copy(chips::selection().toolkit, version).out = '\0';
  });
}
