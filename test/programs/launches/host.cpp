#include "acl/acl.h"
#include "aclrtlaunch_fill_float.h"
#include "aclrtlaunch_next_kernel.h"
#include "aclrtlaunch_twice_kernel.h"
#include "include/range.h"
#include "tiling/platform/platform_ascendc.h"

extern "C" int launch_all(void* x, uint32_t count, aclrtStream stream) {
  const uint32_t blocks = platform_ascendc::PlatformAscendCManager::GetInstance()->GetCoreNumAiv();
  Range range{1, 3};
  return ACLRT_LAUNCH_KERNEL(fill_float)(1, stream, x, &range) || aclrtlaunch_twice_kernel(blocks, stream, x, count) ||
         aclrtlaunch_next_kernel(2, stream, x, count);
}
