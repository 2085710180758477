// Chapter 5: a generator, and the random ops that draw from it.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty_like.h>
#include <c10/util/hash.h>

#include <mutex>
#include <utility>

namespace {

// The whole state is a seed and a count of the draws so far.
struct Generator final : c10::GeneratorImpl {
  struct State {
    uint64_t seed = c10::default_rng_seed_val, offset = 0;
  } state;

  Generator() : GeneratorImpl(kDevice, kKeys) {}

  void set_current_seed(uint64_t seed) override { state = {seed, 0}; }
  uint64_t current_seed() const override { return state.seed; }
  void set_offset(uint64_t offset) override { state.offset = offset; }
  uint64_t get_offset() const override { return state.offset; }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return state.seed;
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::Tensor bytes = at::empty({sizeof state}, at::kByte);
    std::memcpy(bytes.data_ptr(), &state, sizeof state);
    return bytes.getIntrusivePtr();
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof state, "the generator's state has ", sizeof state, " bytes");
    std::memcpy(&state, bytes.data(), sizeof state);
  }

  Generator* clone_impl() const override {
    auto* copy = new Generator();
    copy->state = state;
    return copy;
  }
};

}  // namespace

at::Generator Hooks::getNewGenerator(c10::DeviceIndex) const {
  return at::make_generator<Generator>();
}

const at::Generator& Hooks::getDefaultGenerator(c10::DeviceIndex) const {
  static const at::Generator generator = at::make_generator<Generator>();
  return generator;
}

namespace {

// The numbers for one kernel depend on the seed and the offset alone. A real driver would be handed those two.
at::Generator next_stream(at::Generator generator) {
  TORCH_CHECK(generator.device() == kDevice, "expected a generator for ", kDevice, ", not ", generator.device());
  const std::lock_guard lock(generator.mutex());
  auto& state = generator.get<Generator>()->state;
  return at::detail::createCPUGenerator(c10::get_hash(state.seed, state.offset++));
}

// One boxed kernel serves every op that has an argument called `generator`.
void draw(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const size_t count = op.schema().arguments().size(), position = *op.schema().argumentIndexWithName("generator");
  c10::IValue& generator = torch::jit::peek(stack, position, count);
  generator = next_stream(generator.isNone() ? Hooks().getDefaultGenerator(0) : generator.toGenerator());
  at::native::cpu_fallback(op, stack);
}

// This op has no such argument, so on the fallback it would draw from the CPU's generator.
std::tuple<at::Tensor, at::Tensor> native_dropout(const at::Tensor& input, double p, std::optional<bool> train) {
  const double keep = train.value_or(true) ? 1 - p : 1;
  const at::Tensor mask = at::empty_like(input, at::kBool).bernoulli_(keep);
  return {input.mul(mask).mul_(keep > 0 ? 1 / keep : 0), mask};
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  for (const char* op : {"bernoulli_.float", "bernoulli_.Tensor", "exponential_", "multinomial", "normal_", "random_",
                         "random_.from", "random_.to", "randperm.generator_out", "uniform_"}) {
    library.impl(op, torch::CppFunction::makeFromBoxedFunction<draw>());
  }
  library.impl("native_dropout", &native_dropout);
}

// The toy has no Python bindings, so Python reaches the default generator through an op.
TORCH_LIBRARY(toy_kernels, library) {
  library.def("default_generator", [] { return Hooks().getDefaultGenerator(0); });
}

}  // namespace
