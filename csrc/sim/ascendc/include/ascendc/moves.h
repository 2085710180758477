// The calls that rearrange on-chip elements, and those that count up.
#pragma once

#include "lanes.h"

namespace AscendC {

struct CopyRepeatParams {
  CopyRepeatParams() = default;
  CopyRepeatParams(uint16_t dst_block, uint16_t src_block, uint16_t dst_repeat, uint16_t src_repeat)
      : dstStride(dst_block), srcStride(src_block), dstRepeatSize(dst_repeat), srcRepeatSize(src_repeat) {}

  uint16_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
};

struct BrcbRepeatParams {
  BrcbRepeatParams() = default;
  BrcbRepeatParams(uint16_t block, uint16_t repeat) : dstBlkStride(block), dstRepStride(repeat) {}

  uint16_t dstBlkStride = 1, dstRepStride = 8;
};

struct TransDataTo5HDParams {
  TransDataTo5HDParams() = default;
  TransDataTo5HDParams(bool dst_high, bool src_high, uint8_t repeats, uint16_t dst_stride, uint16_t src_stride)
      : dstHighHalf(dst_high),
        srcHighHalf(src_high),
        repeatTimes(repeats),
        dstRepStride(dst_stride),
        srcRepStride(src_stride) {}

  bool dstHighHalf = false, srcHighHalf = false;
  uint8_t repeatTimes = 1;
  uint16_t dstRepStride = 0, srcRepStride = 0;
};

}  // namespace AscendC

namespace npusim::ascendc {

// The offsets count bytes from `base`.
template <class T>
void gather(const Lanes& lanes, View<T> result, uint32_t base, View<uint32_t> offsets) {
  expect_aligned(result, offsets);
  for_each_lane<T>(lanes, [&](int64_t repeat, int64_t lane) {
    const Element<uint32_t> offset = load<uint32_t>(offsets.at(repeat * kWidth<T> + lane));
    move<T>(result.at(repeat, lane), base + offset.value, offset.doubt);
  });
}

template <class T>
void scatter(const Lanes& lanes, uint32_t base, View<T> source, View<uint32_t> offsets) {
  expect_aligned(source, offsets);
  for_each_lane<T>(lanes, [&](int64_t repeat, int64_t lane) {
    const Element<uint32_t> offset = load<uint32_t>(offsets.at(repeat * kWidth<T> + lane));
    move<T>(base + offset.value, source.at(repeat, lane), offset.doubt);
  });
}

template <class T>
void count_up(const Lanes& lanes, View<T> result, Wide<T> first, Wide<T> step) {
  expect_aligned(result);
  for_each_lane<T>(lanes, [&](int64_t repeat, int64_t lane) {
    store(result.at(repeat, lane), static_cast<T>(first + step * Wide<T>(repeat * kWidth<T> + lane)), false);
  });
}

template <class T>
uint32_t address_of(const LocalTensor<T>& tensor) {
  return tensor.place.address;
}

// What GetPhyAddr gave, as a number or a pointer.
template <class Pointer>
uint32_t address_of(Pointer pointer) {
  return static_cast<uint32_t>(reinterpret_cast<const char*>(pointer) - core().registers.memory);
}

}  // namespace npusim::ascendc

namespace AscendC {

template <class T, bool kSetsMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask, int32_t repeats,
          const CopyRepeatParams& params, sim::Site site = sim::Site::here()) {
  using Bits = sim::Unsigned<T>;
  sim::map<sim::Spread::kBit>(
      sim::by_repeat("Copy", kSetsMask, mask, repeats, site), [](Bits a) { return a; },
      sim::View(LocalTensor<Bits>(dst.place), {params.dstStride, params.dstRepeatSize}),
      sim::View(LocalTensor<Bits>(src.place), {params.srcStride, params.srcRepeatSize}));
}

template <class T, bool kSetsMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count, sim::Site site = sim::Site::here()) {
  using Bits = sim::Unsigned<T>;
  sim::map<sim::Spread::kBit>(
      sim::by_count("Copy", count, site), [](Bits a) { return a; }, sim::View(LocalTensor<Bits>(dst.place)),
      sim::View(LocalTensor<Bits>(src.place)));
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
            int32_t count, sim::Site site = sim::Site::here()) {
  sim::gather<T>(sim::by_count("Gather", count, site), dst, src.place.address + base, offsets);
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
            sim::Mask mask, int32_t repeats, uint16_t dst_stride, sim::Site site = sim::Site::here()) {
  sim::gather<T>(sim::by_repeat("Gather", true, mask, repeats, site), {dst, {1, dst_stride}}, src.place.address + base,
                 offsets);
}

template <class T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
             int32_t count, sim::Site site = sim::Site::here()) {
  sim::scatter<T>(sim::by_count("Scatter", count, site), dst.place.address + base, src, offsets);
}

template <class T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
             sim::Mask mask, int32_t repeats, uint16_t src_stride, sim::Site site = sim::Site::here()) {
  sim::scatter<T>(sim::by_repeat("Scatter", true, mask, repeats, site), dst.place.address + base,
                  {src, {1, src_stride}}, offsets);
}

// Each repeat takes eight elements, and fills a block with each.
template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats, const BrcbRepeatParams& params,
          sim::Site site = sim::Site::here()) {
  sim::begin("Brcb", sim::kVector, site);
  const sim::View<T> result(dst, {params.dstBlkStride, params.dstRepStride}), source(src);
  sim::expect_aligned(result, source);
  sim::for_each_lane<T>({repeats * sim::kWidth<T>}, [&](int64_t repeat, int64_t lane) {
    sim::move<T>(result.at(repeat, lane), source.at(repeat * BRCB_BROADCAST_NUMBER + lane * sizeof(T) / ONE_BLK_SIZE));
  });
}

template <class T, int32_t kDims, int32_t kAxis, bool kReusesSource = false>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dst_shape,
               const uint32_t* src_shape, sim::Site site = sim::Site::here()) {
  static_assert(kDims == 1 || kDims == 2, "a Broadcast of more than two dimensions is not simulated");
  sim::by_count("Broadcast", 0, site);
  const sim::View<T> result(dst), source(src);
  sim::expect_aligned(result, source);
  const int64_t rows = kDims == 2 ? dst_shape[0] : 1, columns = dst_shape[kDims - 1];
  const int64_t row_step = kDims == 2 && src_shape[0] != 1 ? src_shape[1] : 0, step = src_shape[kDims - 1] != 1;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column)
      sim::move<T>(result.at(row * columns + column), source.at(row * row_step + column * step));
  }
  sim::core().commit();
}

template <class T, int32_t kDims, int32_t kAxis, bool kReusesSource = false>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dst_shape,
               const uint32_t* src_shape, const LocalTensor<uint8_t>&, sim::Site site = sim::Site::here()) {
  Broadcast<T, kDims, kAxis>(dst, src, dst_shape, src_shape, site);
}

template <class T, int32_t kDims, int32_t kAxis, bool kReusesSource = false>
void BroadCast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dst_shape,
               const uint32_t* src_shape, const LocalTensor<uint8_t>& = {}, sim::Site site = sim::Site::here()) {
  Broadcast<T, kDims, kAxis>(dst, src, dst_shape, src_shape, site);
}

// Of 16 by 16 elements.
template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Site site = sim::Site::here()) {
  static_assert(sizeof(T) == 2, "a Transpose of elements that do not have 16 bits is not simulated");
  sim::begin("Transpose", sim::kVector, site);
  const sim::View<T> result(dst), source(src);
  sim::expect_aligned(result, source);
  for (int i = 0; i < 256; ++i) sim::move<T>(result.at(i), source.at(i % 16 * 16 + i / 16));
  sim::core().commit();
}

// Each repeat transposes the 16 blocks that `src` lists, as rows, into the 16 that `dst` lists.
template <class T = void, class Row>
void TransDataTo5HD(const Row* dst, const Row* src, const TransDataTo5HDParams& params,
                    sim::Site site = sim::Site::here()) {
  if constexpr (std::is_void_v<T> && std::is_pointer_v<Row>) {
    TransDataTo5HD<std::remove_pointer_t<Row>>(dst, src, params, site);
  } else if constexpr (std::is_void_v<T>) {
    TransDataTo5HD<typename Row::PrimType>(dst, src, params, site);
  } else {
    static_assert(sizeof(T) == 2 || sizeof(T) == 4, "TransDataTo5HD is not simulated for elements of this size");
    sim::begin("TransDataTo5HD", sim::kVector, site);
    constexpr int kColumns = ONE_BLK_SIZE / sizeof(T);
    for (int repeat = 0; repeat < params.repeatTimes; ++repeat) {
      for (int i = 0; i < 16 * kColumns; ++i) {
        const uint32_t to = sim::address_of(dst[i / kColumns]) + repeat * params.dstRepStride * ONE_BLK_SIZE;
        const uint32_t from = sim::address_of(src[i % 16]) + repeat * params.srcRepStride * ONE_BLK_SIZE;
        sim::expect_aligned(sim::Local{to}, sim::Local{from});
        sim::move<T>(to + i % kColumns * sizeof(T), from + i / 16 * sizeof(T));
      }
      sim::core().commit();
    }
  }
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, sim::Given<T> first, int32_t count, sim::Site site = sim::Site::here()) {
  sim::count_up<T>(sim::by_count("CreateVecIndex", count, site), dst, first, 1);
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, sim::Given<T> first, sim::Mask mask, int32_t repeats,
                    uint16_t block_stride, uint8_t repeat_stride, sim::Site site = sim::Site::here()) {
  sim::count_up<T>(sim::by_repeat("CreateVecIndex", true, mask, repeats, site), {dst, {block_stride, repeat_stride}},
                   first, 1);
}

template <class T>
void ArithProgression(const LocalTensor<T>& dst, sim::Given<T> first, sim::Given<T> step, int32_t count,
                      sim::Site site = sim::Site::here()) {
  sim::count_up<T>(sim::by_count("ArithProgression", count, site), dst, first, step);
}

}  // namespace AscendC
