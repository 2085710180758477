#pragma once

#include <optional>

#include "runtime/stream.h"

namespace npu {

// The reverse of native_handle(). A stream that the program made through the runtime itself has none.
std::optional<c10::Stream> stream_with_handle(c10::DeviceIndex device, aclrtStream handle);

}  // namespace npu
