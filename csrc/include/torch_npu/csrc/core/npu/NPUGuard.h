#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/StreamGuard.h>

#include "NPUStream.h"

namespace c10_npu {
inline namespace either_client {

struct NPUGuard : c10::DeviceGuard {
  explicit NPUGuard(c10::Device device) : DeviceGuard(device) {}
  explicit NPUGuard(c10::DeviceIndex index) : DeviceGuard(_device(index)) {}
};

using OptionalNPUGuard = c10::OptionalDeviceGuard;
using NPUStreamGuard = c10::StreamGuard;

}  // namespace either_client
}  // namespace c10_npu
