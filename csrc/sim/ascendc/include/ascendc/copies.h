// Copies between global and on-chip memory, and atomic ones.
#pragma once

#include "tensors.h"

namespace AscendC {

// A stride is the gap between two rows. DataCopy counts all in blocks of 32 bytes. DataCopyPad counts the length and
// the gap in global memory in bytes.
struct DataCopyParams {
  DataCopyParams() = default;
  DataCopyParams(uint16_t count, uint16_t length, uint16_t source_gap, uint16_t target_gap)
      : blockCount(count), blockLen(length), srcStride(source_gap), dstStride(target_gap) {}

  uint16_t blockCount = 1, blockLen = 0, srcStride = 0, dstStride = 0;
};

struct DataCopyExtParams {
  DataCopyExtParams() = default;
  DataCopyExtParams(uint16_t count, uint32_t length, uint32_t source_gap, uint32_t target_gap, uint32_t reserved)
      : blockCount(count), blockLen(length), srcStride(source_gap), dstStride(target_gap), rsv(reserved) {}

  uint16_t blockCount = 1;
  uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;
};

// The paddings count elements.
template <class T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams() = default;
  DataCopyPadExtParams(bool is_padded, uint8_t left, uint8_t right, T value)
      : isPad(is_padded), leftPadding(left), rightPadding(right), paddingValue(value) {}

  bool isPad = false;
  uint8_t leftPadding = 0, rightPadding = 0;
  T paddingValue = T();
};

// The value is an element's bits.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
  using DataCopyPadExtParams::DataCopyPadExtParams;
};

// It has options of the cube unit only.
struct DataCopyEnhancedParams {};

}  // namespace AscendC

namespace npusim::ascendc {

inline Rows rows_of(const AscendC::DataCopyParams& params) {
  const int64_t bytes = int64_t{params.blockLen} * kBlockBytes;
  return {params.blockCount, bytes, bytes + params.dstStride * kBlockBytes, bytes + params.srcStride * kBlockBytes};
}

template <class T, class Params, class Value>
void copy_in_padded(Local to, Global from, const Params& params, const AscendC::DataCopyPadExtParams<Value>& pad,
                    Site site) {
  Rows rows{params.blockCount, params.blockLen, 0, int64_t{params.blockLen} + params.srcStride, true};
  rows.left = bytes_of<T>(pad.leftPadding);
  rows.right = bytes_of<T>(pad.rightPadding);
  rows.to_stride = round_up(rows.left + rows.bytes + rows.right, kBlockBytes) + int64_t{params.dstStride} * kBlockBytes;
  rows.is_padded = pad.isPad;
  for (size_t at = 0; at < sizeof(rows.padding); at += sizeof(T))
    __builtin_memcpy(reinterpret_cast<char*>(&rows.padding) + at, &pad.paddingValue, sizeof(T));
  begin("DataCopyPad", kLoader, site).copy_in(to.address, from, rows);
}

template <class Params>
void copy_out_exactly(Global to, Local from, const Params& params, Site site) {
  const int64_t bytes = params.blockLen;
  const int64_t stride = round_up(bytes, kBlockBytes) + int64_t{params.srcStride} * kBlockBytes;
  begin("DataCopyPad", kStorer, site)
      .copy_out(to, from.address, {params.blockCount, bytes, bytes + params.dstStride, stride, true});
}

template <class T>
Wide<T> sum(Wide<T> a, Wide<T> b) {
  return a + b;
}

template <class T, Wide<T> (*kCombine)(Wide<T>, Wide<T>)>
void combine(char* to, const char* from, size_t bytes) {
  for (size_t at = 0; at + sizeof(T) <= bytes; at += sizeof(T)) {
    const T result = static_cast<T>(kCombine(read_struct<T>(to + at), read_struct<T>(from + at)));
    __builtin_memcpy(to + at, &result, sizeof(T));
  }
}

}  // namespace npusim::ascendc

namespace AscendC {

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count,
              sim::Site site = sim::Site::here()) {
  sim::begin("DataCopy", sim::kLoader, site).copy_in(dst.place.address, src.place, {1, sim::bytes_of<T>(count), 0, 0});
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
              sim::Site site = sim::Site::here()) {
  sim::begin("DataCopy", sim::kStorer, site).copy_out(dst.place, src.place.address, {1, sim::bytes_of<T>(count), 0, 0});
}

template <class T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
              sim::Site site = sim::Site::here()) {
  sim::begin("DataCopy", sim::kVector, site)
      .copy_local(dst.place.address, src.place.address, {1, sim::bytes_of<T>(count), 0, 0});
}

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
              const DataCopyEnhancedParams& = {}, sim::Site site = sim::Site::here()) {
  sim::begin("DataCopy", sim::kLoader, site).copy_in(dst.place.address, src.place, sim::rows_of(params));
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params,
              const DataCopyEnhancedParams& = {}, sim::Site site = sim::Site::here()) {
  sim::begin("DataCopy", sim::kStorer, site).copy_out(dst.place, src.place.address, sim::rows_of(params));
}

template <class T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params,
              const DataCopyEnhancedParams& = {}, sim::Site site = sim::Site::here()) {
  sim::begin("DataCopy", sim::kVector, site).copy_local(dst.place.address, src.place.address, sim::rows_of(params));
}

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
                 const DataCopyPadParams& pad, sim::Site site = sim::Site::here()) {
  sim::copy_in_padded<T>(dst.place, src.place, params, pad, site);
}

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& params,
                 const DataCopyPadExtParams<sim::Given<T>>& pad, sim::Site site = sim::Site::here()) {
  sim::copy_in_padded<T>(dst.place, src.place, params, pad, site);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params,
                 sim::Site site = sim::Site::here()) {
  sim::copy_out_exactly(dst.place, src.place, params, site);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& params,
                 sim::Site site = sim::Site::here()) {
  sim::copy_out_exactly(dst.place, src.place, params, site);
}

template <class T>
void InitGlobalMemory(const GlobalTensor<T>& dst, uint64_t count, sim::Given<T> value,
                      sim::Site site = sim::Site::here()) {
  constexpr uint64_t kPiece = 256;
  T values[kPiece];
  for (T& each : values) each = value;
  sim::Core& core = sim::begin("InitGlobalMemory", sim::kStorer, site);
  for (uint64_t at = 0; at < count; at += kPiece)
    core.write_global(dst[at].place, values, sim::smaller(kPiece, count - at) * sizeof(T));
}

template <class T>
void InitOutput(const GlobalTensor<T>& dst, uint64_t count, sim::Given<T> value = T(),
                sim::Site site = sim::Site::here()) {
  InitGlobalMemory(dst, count, value, site);
}

// Until SetAtomicNone, each copy to global memory combines its values with those that are there.
template <class T>
void SetAtomicAdd() {
  sim::core().registers.atomic = sim::combine<T, sim::sum<T>>;
}

template <class T>
void SetAtomicMax() {
  sim::core().registers.atomic = sim::combine<T, sim::larger<sim::Wide<T>>>;
}

template <class T>
void SetAtomicMin() {
  sim::core().registers.atomic = sim::combine<T, sim::smaller<sim::Wide<T>>>;
}

inline void SetAtomicNone() {
  sim::core().registers.atomic = nullptr;
}

inline void DisableDmaAtomic() {
  SetAtomicNone();
}

}  // namespace AscendC
