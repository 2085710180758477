// Tells the runtime of torch.use_deterministic_algorithms(). PyTorch announces no change, so each launch asks.
#pragma once

#include <c10/core/Device.h>

namespace npu {

// `device` must be bound.
void pass_on_determinism(c10::DeviceIndex device);

void pass_on_determinism_to_hccl();

}  // namespace npu
