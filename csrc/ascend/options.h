// The interface's settings and device facts. Options and kinds are C enums, of which only these values are used.
#pragma once

#include "ascend/hccl.h"

#pragma GCC visibility push(default)
extern "C" {

enum : int { ACL_OPT_DETERMINISTIC = 0 };
aclError aclrtSetSysParamOpt(int option, int64_t value);     // for the process
aclError aclrtCtxSetSysParamOpt(int option, int64_t value);  // for the thread's context

enum : int { ACL_DEVICE_INFO_AI_CORE_NUM = 0, ACL_DEVICE_INFO_VECTOR_CORE_NUM = 1 };
aclError aclGetDeviceCapability(uint32_t device, int kind, int64_t* value);

// Older toolkits lack this one.
enum : int { HCCL_DETERMINISTIC = 0 };
union HcclConfigValue {
  int32_t value;
};
HcclResult HcclSetConfig(int option, HcclConfigValue value);

}  // extern "C"
#pragma GCC visibility pop
