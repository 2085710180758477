// What the vector unit's calls share: counts, masks, repeats and strides.
//
// A repeat covers 256 bytes of the widest operand, in 8 blocks of 32. Both strides count blocks.
#pragma once

#include "tensors.h"

namespace AscendC {

constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr uint16_t ONE_REPEAT_BYTE_SIZE = 256;
constexpr uint8_t ONE_REPEAT_FLOAT_SIZE = 64;
constexpr uint8_t ONE_REPEAT_HALF_SIZE = 128;
constexpr uint8_t ONE_BLK_FLOAT_NUM = 8;
constexpr uint8_t ONE_BLK_HALF_NUM = 16;
constexpr uint8_t DEFAULT_BLK_NUM = 8;
constexpr uint8_t ONE_BYTE_BIT_SIZE = 8;
constexpr uint8_t MAX_REPEAT_TIMES = 255;
constexpr uint8_t DEFAULT_BLK_STRIDE = 1;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8;
constexpr uint32_t BRCB_BROADCAST_NUMBER = 8;
constexpr uint8_t B8_BYTE_SIZE = 1;
constexpr uint8_t B16_BYTE_SIZE = 2;
constexpr uint8_t B32_BYTE_SIZE = 4;
constexpr uint8_t B64_BYTE_SIZE = 8;
constexpr int32_t B8_DATA_NUM_PER_BLOCK = 32;
constexpr int32_t B16_DATA_NUM_PER_BLOCK = 16;
constexpr int32_t B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B64_DATA_NUM_PER_BLOCK = 4;
constexpr int32_t B8_DATA_NUM_PER_REPEAT = 256;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128;
constexpr int32_t B32_DATA_NUM_PER_REPEAT = 64;
constexpr int32_t B64_DATA_NUM_PER_REPEAT = 32;
constexpr uint64_t FULL_MASK = ~uint64_t{0};
constexpr uint64_t MASK_PLACEHOLDER = 0;

struct UnaryRepeatParams {
  UnaryRepeatParams() = default;
  UnaryRepeatParams(uint16_t dst_block, uint16_t src_block, uint8_t dst_repeat, uint8_t src_repeat)
      : dstBlkStride(dst_block), srcBlkStride(src_block), dstRepStride(dst_repeat), srcRepStride(src_repeat) {}

  sim::Strides dst() const { return {dstBlkStride, dstRepStride}; }
  sim::Strides src() const { return {srcBlkStride, srcRepStride}; }

  uint16_t dstBlkStride = 1, srcBlkStride = 1;
  uint8_t dstRepStride = 8, srcRepStride = 8;
};

struct BinaryRepeatParams {
  BinaryRepeatParams() = default;
  BinaryRepeatParams(uint8_t dst_block, uint8_t src0_block, uint8_t src1_block, uint8_t dst_repeat, uint8_t src0_repeat,
                     uint8_t src1_repeat)
      : dstBlkStride(dst_block),
        src0BlkStride(src0_block),
        src1BlkStride(src1_block),
        dstRepStride(dst_repeat),
        src0RepStride(src0_repeat),
        src1RepStride(src1_repeat) {}

  sim::Strides dst() const { return {dstBlkStride, dstRepStride}; }
  sim::Strides src0() const { return {src0BlkStride, src0RepStride}; }
  sim::Strides src1() const { return {src1BlkStride, src1RepStride}; }

  uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
  uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
};

}  // namespace AscendC

namespace npusim::ascendc {

using AscendC::LocalTensor;

// A number of lanes, or two words with a bit for each.
struct Mask {
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
  Mask(T lanes) : lanes(static_cast<uint64_t>(lanes)) {}
  Mask(const uint64_t* words) : words(words) {}

  uint64_t lanes = 0;
  const uint64_t* words = nullptr;
};

inline void set_mask(uint64_t low, uint64_t high) {
  Core::Registers& registers = core().registers;
  registers.mask[0] = low;
  registers.mask[1] = high;
  registers.mask_is_unsettled = false;
}

inline void set_mask(Mask mask) {
  if (mask.words) return set_mask(mask.words[0], mask.words[1]);
  if (core().registers.mask_is_a_count) return set_mask(mask.lanes, 0);
  const auto ones = [](uint64_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; };
  set_mask(ones(mask.lanes), mask.lanes > 64 ? ones(mask.lanes - 64) : 0);
}

// Starts a call that takes a count. It leaves the mask full, which is unsettled unless it was full before.
inline Lanes by_count(const char* name, int64_t count, Site site) {
  Core& own = begin(name, kVector, site);
  if (count < 0) own.refuse("a call has a negative count", "give it the number of elements to work on.");
  Core::Registers& registers = own.registers;
  const bool is_unsettled = registers.mask_is_unsettled || registers.mask_is_a_count || ~registers.mask[0];
  set_mask(~uint64_t{0}, ~uint64_t{0});
  registers.mask_is_a_count = false;
  registers.mask_is_unsettled = is_unsettled;
  return {count};
}

// Starts a call that takes a mask and a number of repeats.
inline Lanes by_repeat(const char* name, bool sets_mask, Mask mask, int64_t repeats, Site site) {
  Core& own = begin(name, kVector, site);
  if (sets_mask) set_mask(mask);
  const Core::Registers& registers = own.registers;
  if (registers.mask_is_a_count) return {static_cast<uint32_t>(registers.mask[0])};
  if (repeats > AscendC::MAX_REPEAT_TIMES)
    own.warn("a call has more than MAX_REPEAT_TIMES repeats", "split it into calls of at most 255 repeats.");
  return {-1, repeats, {registers.mask[0], registers.mask[1]}, registers.mask_is_unsettled};
}

template <class T>
constexpr int64_t kWidth = kRepeatBytes / sizeof(T);

// An operand of the current call.
template <class T>
struct View {
  View(const LocalTensor<T>& tensor, Strides strides = {}) : address(tensor.place.address), strides(strides) {}

  operator Operand() const { return {address, kBits<T>, strides}; }

  uint32_t at(int64_t repeat, int64_t lane) const {
    const int64_t byte = lane * sizeof(T), step = strides.repeat == Strides::kDense ? 8 : strides.repeat;
    return address + (repeat * step + byte / kBlockBytes * strides.block) * kBlockBytes + byte % kBlockBytes;
  }

  uint32_t at(int64_t index) const { return address + index * sizeof(T); }

  uint32_t address;
  Strides strides;
};

template <class... Views>
void expect_aligned(const Views&... views) {
  for (const uint32_t address : {views.address...}) {
    if (address % kBlockBytes) core().expect_aligned(address);
  }
}

// Element-wise calls

template <class Function, class Result, class... Sources>
struct Mapping {
  static void loop(const void* function, char* const* data, size_t count, Doubt*) {
    unpack(*static_cast<const Function*>(function), data, count, std::index_sequence_for<Sources...>());
  }

  template <size_t... kIndex>
  static void unpack(Function function, char* const* data, size_t count, std::index_sequence<kIndex...>) {
    run(function, count, reinterpret_cast<Result*>(data[0]), reinterpret_cast<const Sources*>(data[kIndex + 1])...);
  }

  static void run(Function function, size_t count, Result* result, const Sources*... sources) {
    for (size_t i = 0; i < count; ++i) result[i] = static_cast<Result>(function(Wide<Sources>(sources[i])...));
  }
};

template <Spread kSpread = Spread::kElement, class Function, class Result, class... Sources>
void map(const Lanes& lanes, Function function, View<Result> result, View<Sources>... sources) {
  const Operand operands[] = {result, sources...};
  core().compute(lanes, operands, 1 + sizeof...(Sources), kSpread, Mapping<Function, Result, Sources...>::loop,
                 &function);
}

// Other calls, which go element by element

// An element, with its doubt: see Note [Doubt].
template <class T>
struct Element {
  T value;
  Doubt doubt;
};

template <class T>
Element<T> load(uint32_t address) {
  Core& own = core();
  const Doubt doubt = own.is_checking || address > kLocalBytes - sizeof(T) ? own.will_load(address, sizeof(T)) : 0;
  return {read_struct<T>(own.registers.memory + address), doubt};
}

inline Element<bool> load_bit(uint32_t address, int64_t index) {
  const Element<uint8_t> byte = load<uint8_t>(address + index / 8);
  return {(byte.value >> index % 8 & 1) != 0, static_cast<Doubt>(byte.doubt >> index % 8 & 1)};
}

template <class T>
void store(uint32_t address, T value, bool is_doubtful) {
  core().store(address, &value, sizeof(T), is_doubtful ? kDoubtful : 0);
}

template <class T>
void move(uint32_t to, uint32_t from, bool is_doubtful = false) {
  const Element<T> element = load<T>(from);
  store(to, element.value, element.doubt || is_doubtful);
}

// Calls visit(repeat, lane). What a repeat stores takes effect when it ends.
template <class T, class Visit>
void for_each_lane(const Lanes& lanes, Visit visit) {
  for (int64_t repeat = 0, repeats = lanes.repeats_of(kWidth<T>); repeat < repeats; ++repeat) {
    for (int64_t lane = 0; lane < kWidth<T>; ++lane) {
      if (lanes.has(repeat, lane, kWidth<T>)) visit(repeat, lane);
    }
    core().commit();
  }
}

}  // namespace npusim::ascendc

namespace AscendC {

enum class MaskMode : uint8_t { NORMAL, COUNTER };

template <class T, MaskMode kMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
  sim::set_mask(low, high);
}

template <class T, MaskMode kMode = MaskMode::NORMAL>
void SetVectorMask(int32_t lanes) {
  if (kMode == MaskMode::COUNTER) return sim::set_mask(lanes, 0);
  sim::set_mask(lanes);
}

inline void ResetMask() {
  sim::set_mask(FULL_MASK, FULL_MASK);
}

// From now on the mask is a number of elements, which decides the number of repeats.
inline void SetMaskCount() {
  sim::core().registers.mask_is_a_count = true;
}

inline void SetMaskNorm() {
  sim::core().registers.mask_is_a_count = false;
}

}  // namespace AscendC

inline void set_vector_mask(uint64_t high, uint64_t low) {
  AscendC::SetVectorMask<void>(high, low);
}

inline void set_mask_count() {
  AscendC::SetMaskCount();
}

inline void set_mask_norm() {
  AscendC::SetMaskNorm();
}
