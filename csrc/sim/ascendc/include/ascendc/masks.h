// The calls that make or use a bit for each element, lowest bit first.
#pragma once

#include "lanes.h"

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };

// With the first, every repeat uses the first repeat's bits.
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

struct GatherMaskParams {
  GatherMaskParams() = default;
  GatherMaskParams(uint8_t block_stride, uint16_t repeats, uint16_t repeat_stride, uint8_t pattern_stride)
      : src0BlockStride(block_stride),
        repeatTimes(repeats),
        src0RepeatStride(repeat_stride),
        src1RepeatStride(pattern_stride) {}

  uint8_t src0BlockStride = 1;
  uint16_t repeatTimes = 0, src0RepeatStride = 8;
  uint8_t src1RepeatStride = 8;
};

}  // namespace AscendC

namespace npusim::ascendc {

using AscendC::CMPMODE;
using AscendC::SELMODE;

// The second source of a call, which is a tensor or one number.
template <class T>
struct Second {
  Second(View<T> view) : view(view), is_scalar(false) { expect_aligned(view); }
  Second(T scalar) : view({}), scalar(scalar), is_scalar(true) {}

  Element<T> at(int64_t repeat, int64_t lane) const {
    return is_scalar ? Element<T>{scalar, 0} : load<T>(view.at(repeat, lane));
  }

  View<T> view;
  T scalar = T();
  bool is_scalar;
};

template <class T>
bool holds(T a, CMPMODE mode, T b) {
  switch (mode) {
    case CMPMODE::LT:
      return a < b;
    case CMPMODE::GT:
      return a > b;
    case CMPMODE::EQ:
      return a == b;
    case CMPMODE::LE:
      return a <= b;
    case CMPMODE::GE:
      return a >= b;
    default:
      return a != b;
  }
}

// No source settles a short last repeat, nor the lanes outside the mask.
template <class T>
void compare(const Lanes& lanes, Local bits, View<T> first, Second<T> second, CMPMODE mode) {
  expect_aligned(bits, first);
  if (std::is_same_v<T, int32_t> && mode != CMPMODE::EQ)
    core().warn("a card compares int32_t only for equality", "Cast to float first, or use CMPMODE::EQ.");
  for (int64_t repeat = 0, repeats = lanes.repeats_of(kWidth<T>); repeat < repeats; ++repeat) {
    const bool is_short = lanes.count >= 0 && !lanes.has(repeat, kWidth<T> - 1, kWidth<T>);
    for (int64_t start = 0; start < kWidth<T> && (!is_short || lanes.has(repeat, start, kWidth<T>)); start += 8) {
      uint8_t byte = 0;
      Doubt doubt = is_short || lanes.is_unsettled ? kDoubtful : 0;
      for (int bit = 0; bit < 8; ++bit) {
        const Element<T> a = load<T>(first.at(repeat, start + bit)), b = second.at(repeat, start + bit);
        byte |= holds<Wide<T>>(a.value, mode, b.value) << bit;
        doubt |= (a.doubt || b.doubt || !lanes.has(repeat, start + bit, kWidth<T>)) << bit;
      }
      core().store(bits.address + (repeat * kWidth<T> + start) / 8, &byte, 1, doubt);
    }
    core().commit();
  }
}

template <class T>
void select(const Lanes& lanes, View<T> result, Local bits, View<T> first, Second<T> second, SELMODE mode) {
  expect_aligned(result, bits, first);
  const int64_t step = mode == SELMODE::VSEL_CMPMASK_SPR ? 0 : kWidth<T>;
  for_each_lane<T>(lanes, [&](int64_t repeat, int64_t lane) {
    const Element<bool> bit = load_bit(bits.address, repeat * step + lane);
    const Element<T> chosen = bit.value ? load<T>(first.at(repeat, lane)) : second.at(repeat, lane);
    store(result.at(repeat, lane), chosen.value, chosen.doubt || bit.doubt || lanes.is_unsettled);
  });
}

// `keeps(repeat, lane)` gives an Element<bool>. Each repeat takes `count` elements if `is_counted`, or else 256 bytes.
template <class T, class Keeps>
uint64_t pack(View<T> result, const LocalTensor<T>& src, bool is_counted, uint32_t count,
              const AscendC::GatherMaskParams& params, Keeps keeps) {
  const View<T> source(src, {params.src0BlockStride, params.src0RepeatStride});
  expect_aligned(result, source);
  uint64_t kept = 0;
  for (int64_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
    for (int64_t lane = 0; lane < (is_counted ? count : kWidth<T>); ++lane) {
      const Element<bool> bit = keeps(repeat, lane);
      if (bit.value) move<T>(result.at(kept++), source.at(repeat, lane), bit.doubt);
    }
    core().commit();
  }
  return kept;
}

}  // namespace npusim::ascendc

namespace AscendC {

template <class T, class U, bool kSetsMask = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
             int32_t count, sim::Site site = sim::Site::here()) {
  const sim::Lanes lanes = sim::by_count("Compare", count, site);
  sim::compare<T>(lanes, dst.place, src0, sim::View(src1), mode);
}

template <class T, class U, bool kSetsMask = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
             sim::Mask mask, int32_t repeats, const BinaryRepeatParams& params, sim::Site site = sim::Site::here()) {
  const sim::Lanes lanes = sim::by_repeat("Compare", kSetsMask, mask, repeats, site);
  sim::compare<T>(lanes, dst.place, {src0, params.src0()}, sim::View(src1, params.src1()), mode);
}

template <class T, class U, bool kSetsMask = true>
void CompareScalar(const LocalTensor<U>& dst, const LocalTensor<T>& src, sim::Given<T> scalar, CMPMODE mode,
                   int32_t count, sim::Site site = sim::Site::here()) {
  sim::compare<T>(sim::by_count("CompareScalar", count, site), dst.place, src, scalar, mode);
}

template <class T, class U, bool kSetsMask = true>
void CompareScalar(const LocalTensor<U>& dst, const LocalTensor<T>& src, sim::Given<T> scalar, CMPMODE mode,
                   sim::Mask mask, int32_t repeats, const UnaryRepeatParams& params,
                   sim::Site site = sim::Site::here()) {
  const sim::Lanes lanes = sim::by_repeat("CompareScalar", kSetsMask, mask, repeats, site);
  sim::compare<T>(lanes, dst.place, {src, params.src()}, scalar, mode);
}

template <class T, class U, bool kSetsMask = true>
void Compares(const LocalTensor<U>& dst, const LocalTensor<T>& src, sim::Given<T> scalar, CMPMODE mode, int32_t count,
              sim::Site site = sim::Site::here()) {
  CompareScalar(dst, src, scalar, mode, count, site);
}

// A set bit selects the first source.
template <class T, class U, bool kSetsMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE mode, int32_t count, sim::Site site = sim::Site::here()) {
  const sim::Lanes lanes = sim::by_count("Select", count, site);
  sim::select<T>(lanes, dst, bits.place, src0, sim::View(src1), mode);
}

template <class T, class U, bool kSetsMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, sim::Given<T> scalar,
            SELMODE mode, int32_t count, sim::Site site = sim::Site::here()) {
  sim::select<T>(sim::by_count("Select", count, site), dst, bits.place, src0, scalar, mode);
}

template <class T, class U, bool kSetsMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE mode, sim::Mask mask, int32_t repeats, const BinaryRepeatParams& params,
            sim::Site site = sim::Site::here()) {
  const sim::Lanes lanes = sim::by_repeat("Select", kSetsMask, mask, repeats, site);
  sim::select<T>(lanes, {dst, params.dst()}, bits.place, {src0, params.src0()}, sim::View(src1, params.src1()), mode);
}

template <class T, class U, bool kSetsMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, sim::Given<T> scalar,
            SELMODE mode, sim::Mask mask, int32_t repeats, const BinaryRepeatParams& params,
            sim::Site site = sim::Site::here()) {
  const sim::Lanes lanes = sim::by_repeat("Select", kSetsMask, mask, repeats, site);
  sim::select<T>(lanes, {dst, params.dst()}, bits.place, {src0, params.src0()}, scalar, mode);
}

// Packs the elements whose bits are set, and gives their number in `kept`.
template <class T, class U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& bits, bool is_counted,
                uint32_t count, const GatherMaskParams& params, uint64_t& kept, sim::Site site = sim::Site::here()) {
  sim::by_count("GatherMask", 0, site);
  sim::expect_aligned(bits.place);
  kept = sim::pack<T>(dst, src, is_counted, count, params, [&](int64_t repeat, int64_t lane) {
    return sim::load_bit(bits.place.address + repeat * params.src1RepeatStride * sim::kBlockBytes, lane);
  });
}

// Patterns 1 and 2 keep the first and the second of each two, 3 to 6 one of each four, and 7 all.
template <class T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool is_counted, uint32_t count,
                const GatherMaskParams& params, uint64_t& kept, sim::Site site = sim::Site::here()) {
  sim::by_count("GatherMask", 0, site);
  if (pattern < 1 || pattern > 7) sim::core().refuse("GatherMask has no such pattern", "give one from 1 to 7.");
  constexpr uint8_t kOfFour[] = {0, 0b0101, 0b1010, 0b0001, 0b0010, 0b0100, 0b1000, 0b1111};
  kept = sim::pack<T>(dst, src, is_counted, count, params, [bits = kOfFour[pattern]](int64_t, int64_t lane) {
    return sim::Element<bool>{(bits >> lane % 4 & 1) != 0, 0};
  });
}

}  // namespace AscendC
