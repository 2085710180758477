// Random number generators.
//
// Note [Seed and offset]
// A generator is a Philox seed and an offset, and holds no other state. Each random operator receives the pair, and
// the offset moves on, so saving those 16 bytes is enough to replay what follows.
#pragma once

#include <ATen/core/Generator.h>

#pragma GCC visibility push(default)
namespace npu {

struct Philox {
  uint64_t seed;
  uint64_t offset;
};

const at::Generator& default_generator(c10::DeviceIndex device = -1);
at::Generator create_generator(c10::DeviceIndex device = -1);

// Seeds the default generator of every device, with no need for a runtime.
void seed_all_devices(uint64_t seed);

// The pair for one operator, from `generator` or else from the device's default.
Philox next_philox(const std::optional<at::Generator>& generator, c10::Device device);

}  // namespace npu
#pragma GCC visibility pop
