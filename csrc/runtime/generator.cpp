#include "runtime/generator.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>

#include <cstring>

#include "runtime/capture.h"
#include "runtime/device.h"
#include "runtime/stream.h"

namespace npu {
namespace {

// What torch_npu reserves for one operator, whatever its size.
constexpr uint64_t kOffsetStep = 12;

struct Words {
  uint64_t seed;
  uint64_t offset;
};

// Generators share one after graphsafe_set_state().
struct GeneratorState : Words {
  std::mutex mutex;
};

// One generator's part in one graph: see Note [Random numbers in a graph].
class CapturedState final : public Capture::Participant {
 public:
  // The tensors must not come from the graph's pool, whose blocks a replay overwrites.
  CapturedState(std::shared_ptr<GeneratorState> state, c10::Device device) : state_(std::move(state)), start_(*state_) {
    const c10::StreamGuard outside(default_stream(device.index()));
    const c10::InferenceMode ordinary_tensors(false);
    seed_ = at::empty({1}, at::dtype(at::kLong).device(device));
    offset_ = at::empty_like(seed_);
  }

  Philox draw(Words words) const {
    TORCH_CHECK(words.seed == start_.seed && words.offset >= start_.offset,
                "a generator cannot be seeded, or set back to before the capture, while a graph is being captured");
    return {0, words.offset - start_.offset, seed_, offset_};
  }

  void capture_ended() override {
    const std::lock_guard lock(state_->mutex);
    if (state_->seed != start_.seed || state_->offset < start_.offset) return;
    step_ = std::exchange(state_->offset, start_.offset) - start_.offset;
  }

  void before_replay(c10::Stream stream) override {
    std::unique_lock lock(state_->mutex);
    const Words words{state_->seed, std::exchange(state_->offset, state_->offset + step_)};
    lock.unlock();
    for (const at::Tensor& word : {seed_, offset_}) word.record_stream(stream);
    seed_.fill_(static_cast<int64_t>(words.seed));
    offset_.fill_(static_cast<int64_t>(words.offset));
  }

 private:
  const std::shared_ptr<GeneratorState> state_;
  const Words start_;
  uint64_t step_ = 0;
  at::Tensor seed_, offset_;
};

class GeneratorImpl final : public c10::GeneratorImpl {
 public:
  explicit GeneratorImpl(c10::DeviceIndex device)
      : c10::GeneratorImpl(c10::Device(kNPU, device), c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {
    set_current_seed(c10::default_rng_seed_val);
  }

  static c10::DeviceType device_type() { return kNPU; }

  Philox advance(c10::Device device) {
    const auto capture = capture_of(current_stream(device.index()));
    const std::lock_guard lock(state_->mutex);
    const Words words = *state_;
    if (!capture) {
      state_->offset += kOffsetStep;
      return {words.seed, words.offset};
    }
    const std::lock_guard participants_lock(capture->mutex);
    if (!capture->participants.contains(state_.get())) {
      capture->participants.emplace(state_.get(), std::make_unique<CapturedState>(state_, device));
    }
    state_->offset += kOffsetStep;
    return static_cast<CapturedState&>(*capture->participants.at(state_.get())).draw(words);
  }

  void set_current_seed(uint64_t seed) override { words() = {seed, 0}; }
  uint64_t current_seed() const override { return state_->seed; }
  uint64_t get_offset() const override { return state_->offset; }

  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset % 4 == 0, "offset must be a multiple of 4, but is ", offset);
    state_->offset = offset;
  }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return state_->seed;
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof(Words)}, at::kByte);
    std::memcpy(bytes.mutable_data_ptr(), &words(), sizeof(Words));
    return bytes.getIntrusivePtr();
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof(Words), "an npu RNG state has ", sizeof(Words), " bytes, not ", bytes.numel());
    Words state{};
    std::memcpy(&state, bytes.data(), sizeof(Words));
    set_offset(state.offset);
    state_->seed = state.seed;
  }

  void graphsafe_set_state(const c10::intrusive_ptr<c10::GeneratorImpl>& other) override {
    const auto* ours = dynamic_cast<const GeneratorImpl*>(other.get());
    TORCH_CHECK(ours, "expected the state of an npu generator");
    state_ = ours->state_;
  }

  c10::intrusive_ptr<c10::GeneratorImpl> graphsafe_get_state() const override {
    const auto twin = c10::make_intrusive<GeneratorImpl>(device().index());
    twin->state_ = state_;
    return twin;
  }

 private:
  Words& words() const { return *state_; }

  GeneratorImpl* clone_impl() const override {
    auto* copy = new GeneratorImpl(device().index());
    copy->words() = words();
    return copy;
  }

  std::shared_ptr<GeneratorState> state_ = std::make_shared<GeneratorState>();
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
  return impl->advance(device);
}

}  // namespace npu
