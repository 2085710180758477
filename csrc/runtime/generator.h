// Random number generators.
//
// Note [Seed and offset]
// A generator is a Philox seed and an offset, and holds no other state. Each random operator receives the pair, and
// the offset moves on, so saving those 16 bytes is enough to replay what follows.
//
// Note [Random numbers in a graph]
// A graph would replay the pair that it captured. So there an operator receives two tensors, which are filled from the
// generator before each replay, and how far the offset has moved since the capture began. A capture leaves the
// generator as it found it, and a replay draws what the same ops would have drawn without a graph.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#pragma GCC visibility push(default)
namespace npu {

struct Philox {
  uint64_t seed;
  uint64_t offset;

  // Defined during a capture. `offset` is then what to add to the second.
  at::Tensor seed_tensor = {}, offset_tensor = {};

  bool is_captured() const { return seed_tensor.defined(); }
};

const at::Generator& default_generator(c10::DeviceIndex device = -1);
at::Generator create_generator(c10::DeviceIndex device = -1);

// Seeds the default generator of every device, with no need for a runtime.
void seed_all_devices(uint64_t seed);

// The pair for one operator, from `generator` or else from the device's default.
Philox next_philox(const std::optional<at::Generator>& generator, c10::Device device);

}  // namespace npu
#pragma GCC visibility pop
