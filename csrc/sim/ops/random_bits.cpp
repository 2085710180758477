#include "sim/ops/random_bits.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/PhiloxRNGEngine.h>

namespace npusim {
namespace {

// SplitMix64. Its words do not depend on one another, so the processor overlaps them.
uint64_t word_at(uint64_t key, uint64_t position) {
  uint64_t bits = key + position * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

}  // namespace

at::Generator generator(int64_t seed, int64_t offset) {
  at::Philox4_32 philox(seed, /*subsequence=*/offset, 0);
  at::mt19937 twister;
  at::mt19937_data_pod state = twister.data();
  std::ranges::generate(state.state_, std::ref(philox));
  twister.set_data(state);
  auto impl = c10::make_intrusive<at::CPUGeneratorImpl>();
  impl->set_engine(twister);
  return at::Generator(std::move(impl));
}

at::Tensor coin_flips(int64_t count, double p, int64_t seed, int64_t offset) {
  TORCH_CHECK(p >= 0 && p <= 1, "the probability is ", p, ", not between 0 and 1");
  const at::Tensor result = at::empty({count + 1}, at::kBool);
  bool* flips = result.mutable_data_ptr<bool>();
  const auto threshold = static_cast<uint64_t>(std::llround(p * 0x1p32));
  at::Philox4_32 philox(seed, /*subsequence=*/offset, 0);
  const uint64_t high = philox(), key = high << 32 | philox();
  for (int64_t i = 0; i < count; i += 2) {
    const uint64_t bits = word_at(key, i / 2);
    flips[i] = bits >> 32 < threshold;
    flips[i + 1] = static_cast<uint32_t>(bits) < threshold;
  }
  return result.narrow(0, 0, count);
}

void pack_mask(const at::Tensor& mask, const at::Tensor& kept) {
  const auto* flags = static_cast<const char*>(kept.const_data_ptr());
  uint8_t* bytes = mask.mutable_data_ptr<uint8_t>();
  for (int64_t i = 0, count = mask.numel(); i < count; ++i) {
    uint64_t eight = 0;
    std::memcpy(&eight, flags + 8 * i, 8);
    bytes[i] = eight * 0x0102040810204080 >> 56;  // the low bit of each byte, moved into the top byte
  }
}

void expect_mask_for(const at::Tensor& mask, int64_t count) {
  TORCH_CHECK(mask.scalar_type() == at::kByte && mask.is_contiguous() && count <= mask.numel() * 8,
              "the dropout mask must be contiguous uint8, with a bit for each element");
}

at::Tensor unpack_mask(const at::Tensor& mask, int64_t first, int64_t count) {
  static constexpr auto kSpread = [] {
    std::array<std::array<bool, 8>, 256> table{};
    for (int i = 0; i < 256 * 8; ++i) table[i / 8][i % 8] = i / 8 >> i % 8 & 1;
    return table;
  }();
  const int64_t byte_count = (first % 8 + count + 7) / 8;
  const at::Tensor kept = at::empty({8 * byte_count}, at::kBool);
  const uint8_t* bytes = mask.const_data_ptr<uint8_t>() + first / 8;
  bool* flags = kept.mutable_data_ptr<bool>();
  for (int64_t i = 0; i < byte_count; ++i) std::memcpy(flags + 8 * i, &kSpread[bytes[i]], 8);
  return kept.narrow(0, first % 8, count);
}

}  // namespace npusim
