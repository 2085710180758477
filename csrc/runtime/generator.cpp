#include "runtime/generator.h"

#include <ATen/EmptyTensor.h>

#include <cstring>

#include "runtime/device.h"

namespace npu {
namespace {

// What torch_npu reserves for one operator, whatever its size.
constexpr uint64_t kOffsetStep = 12;

class GeneratorImpl final : public c10::GeneratorImpl {
 public:
  explicit GeneratorImpl(c10::DeviceIndex device)
      : c10::GeneratorImpl(c10::Device(kNPU, device), c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {}

  static c10::DeviceType device_type() { return kNPU; }

  Philox advance() { return std::exchange(state_, {state_.seed, state_.offset + kOffsetStep}); }

  void set_current_seed(uint64_t seed) override { state_ = {seed, 0}; }
  uint64_t current_seed() const override { return state_.seed; }
  uint64_t get_offset() const override { return state_.offset; }

  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset % 4 == 0, "offset must be a multiple of 4, but is ", offset);
    state_.offset = offset;
  }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return state_.seed;
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof(Philox)}, at::kByte);
    std::memcpy(bytes.mutable_data_ptr(), &state_, sizeof(Philox));
    return bytes.getIntrusivePtr();
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof(Philox), "an npu RNG state has ", sizeof(Philox), " bytes, not ",
                bytes.numel());
    Philox state{};
    std::memcpy(&state, bytes.data(), sizeof(Philox));
    set_offset(state.offset);
    state_.seed = state.seed;
  }

 private:
  GeneratorImpl* clone_impl() const override {
    auto* copy = new GeneratorImpl(device().index());
    copy->state_ = state_;
    return copy;
  }

  Philox state_{c10::default_rng_seed_val, 0};
};

// Seeding is no use of a device, so it does not start the runtime.
c10::DeviceIndex checked_index(c10::DeviceIndex device) {
  if (device == -1) return current_device();
  return device >= 0 && device < device_count() ? device : resolve(device);
}

std::vector<at::Generator>& default_generators() {
  static auto& generators = *[] {
    auto* all = new std::vector<at::Generator>();
    for (c10::DeviceIndex index = 0; index < kMaxDevices; ++index) {
      all->push_back(at::make_generator<GeneratorImpl>(index));
      all->back().seed();
    }
    return all;
  }();
  return generators;
}

}  // namespace

const at::Generator& default_generator(c10::DeviceIndex device) {
  return default_generators()[checked_index(device)];
}

void seed_all_devices(uint64_t seed) {
  for (at::Generator& generator : default_generators()) {
    std::lock_guard lock(generator.mutex());
    generator.set_current_seed(seed);
  }
}

at::Generator create_generator(c10::DeviceIndex device) {
  return at::make_generator<GeneratorImpl>(checked_index(device));
}

Philox next_philox(const std::optional<at::Generator>& generator, c10::Device device) {
  auto* impl = at::get_generator_or_default<GeneratorImpl>(generator, default_generator(device.index()));
  std::lock_guard lock(impl->mutex_);
  return impl->advance();
}

}  // namespace npu
