// Streams. A c10::Stream names one by device and id: 0 is the default, and the rest are made on demand.
#pragma once

#include <c10/core/Stream.h>

#include "../ascend/acl.h"
#include "lifetime.h"

#pragma GCC visibility push(default)
namespace npu {

c10::Stream default_stream(c10::DeviceIndex device = -1);
c10::Stream current_stream(c10::DeviceIndex device = -1);

// Returns the stream that was current on that device.
c10::Stream exchange_stream(c10::Stream stream);

// As with CUDA, a fixed pool is handed out round-robin, so streams need no destructor.
c10::Stream stream_from_pool(c10::DeviceIndex device = -1);

// A stream that nobody else is given until it is released, for work that blocks.
c10::Stream reserve_stream(c10::DeviceIndex device);
void release_stream(c10::Stream stream);

// The runtime's handle. This binds the stream's device, so the handle is ready to use on this thread.
aclrtStream native_handle(c10::Stream stream);

bool query(c10::Stream stream);
void synchronize(c10::Stream stream);
void synchronize_streams(c10::DeviceIndex device);

// At exit.
void destroy_streams(c10::DeviceIndex device) noexcept;

}  // namespace npu
#pragma GCC visibility pop
