// The part of the runtime interface that processes use to share a card. An older runtime lacks it.
//
// The names and types are those of torch_npu's AclInterface.cpp. The flags and sizes are what its wheel passes.
#pragma once

#include "ascend/acl.h"

#pragma GCC visibility push(default)
extern "C" {

enum : size_t { ACL_IPC_KEY_SIZE = 65 };
enum : uint32_t { ACL_EVENT_IPC = 0x40 };
enum : uint64_t {
  ACL_RT_IPC_MEM_EXPORT_FLAG_DISABLE_PID_VALIDATION = 1,
  ACL_RT_IPC_MEM_IMPORT_FLAG_ENABLE_PEER_ACCESS = 1,
  ACL_RT_VMM_EXPORT_FLAG_DISABLE_PID_VALIDATION = 1,
};

struct aclrtUuid {
  char bytes[16];
};

struct aclrtIpcEventHandle {
  char bytes[64];
};

aclError aclrtDeviceGetUuid(int32_t device, aclrtUuid* uuid);

aclError aclrtIpcMemGetExportKey(void* pointer, size_t size, char* key, size_t key_size, uint64_t flags);
aclError aclrtIpcMemSetImportPid(const char* key, int32_t* processes, size_t count);
aclError aclrtIpcMemImportByKey(void** pointer, const char* key, uint64_t flags);
aclError aclrtIpcMemClose(const char* key);

aclError aclrtIpcGetEventHandle(aclrtEvent event, aclrtIpcEventHandle* handle);
aclError aclrtIpcOpenEventHandle(aclrtIpcEventHandle handle, aclrtEvent* event);

}  // extern "C"
#pragma GCC visibility pop
