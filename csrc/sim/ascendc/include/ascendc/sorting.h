// Sorting, into descending records of 8 bytes: a score, and then an index in the last four. Equal scores stay in order.
#pragma once

#include "lanes.h"

namespace AscendC {

template <class T>
struct MrgSortSrcList {
  MrgSortSrcList() = default;
  MrgSortSrcList(const LocalTensor<T>& first, const LocalTensor<T>& second, const LocalTensor<T>& third,
                 const LocalTensor<T>& fourth)
      : src1(first), src2(second), src3(third), src4(fourth) {}

  LocalTensor<T> src1, src2, src3, src4;
};

struct MrgSort4Info {
  MrgSort4Info() = default;
  MrgSort4Info(const uint16_t* lengths, bool stops_early, uint16_t valid, uint16_t repeats)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(stops_early),
        validBit(valid),
        repeatTimes(repeats) {}

  uint16_t elementLengths[4] = {};
  bool ifExhaustedSuspension = false;  // it stops when one list runs out
  uint16_t validBit = 0;               // a bit for each list
  uint16_t repeatTimes = 1;
};

}  // namespace AscendC

namespace npusim::ascendc {

constexpr uint32_t kRecordBytes = 8;
constexpr uint32_t kIndexOffset = 4;
constexpr int kSortedTogether = 32;

// Merges the lists that start at `heads`, and gives how many records it took of each.
template <class T>
void merge(uint32_t to, const uint32_t* heads, const uint16_t* lengths, bool stops_early, uint16_t* taken) {
  for (int list = 0; list < 4; ++list) taken[list] = 0;
  for (;; to += kRecordBytes) {
    int best = -1;
    Wide<T> highest = 0;
    for (int list = 0; list < 4; ++list) {
      if (taken[list] == lengths[list]) continue;
      const Wide<T> score = load<T>(heads[list] + taken[list] * kRecordBytes).value;
      if (best >= 0 && !(score > highest)) continue;
      best = list;
      highest = score;
    }
    if (best < 0) break;
    const uint32_t from = heads[best] + taken[best]++ * kRecordBytes;
    move<uint32_t>(to, from);
    move<uint32_t>(to + kIndexOffset, from + kIndexOffset);
    if (stops_early && taken[best] == lengths[best]) break;
  }
  core().commit();
}

}  // namespace npusim::ascendc

namespace AscendC {

// Each repeat sorts 32 scores.
template <class T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
            int32_t repeats, sim::Site site = sim::Site::here()) {
  sim::begin("Sort32", sim::kVector, site);
  sim::expect_aligned(dst.place, scores.place, indices.place);
  for (int64_t start = 0; start < int64_t{repeats} * sim::kSortedTogether; start += sim::kSortedTogether) {
    sim::Element<T> values[sim::kSortedTogether];
    int order[sim::kSortedTogether];
    for (int i = 0; i < sim::kSortedTogether; ++i) {
      values[i] = sim::load<T>(sim::View(scores).at(start + i));
      int place = i;
      for (; place > 0 && sim::Wide<T>(values[order[place - 1]].value) < sim::Wide<T>(values[i].value); --place)
        order[place] = order[place - 1];
      order[place] = i;
    }
    for (int i = 0; i < sim::kSortedTogether; ++i) {
      const uint32_t to = dst.place.address + (start + i) * sim::kRecordBytes;
      const sim::Element<T> score = values[order[i]];
      sim::store<uint32_t>(to, sim::bits_as<sim::Unsigned<T>>(score.value), score.doubt);
      sim::move<uint32_t>(to + sim::kIndexOffset, sim::View(indices).at(start + order[i]), score.doubt);
    }
    sim::core().commit();
  }
}

// Merges up to four sorted lists. Each repeat moves on by the length of them all.
template <class T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const MrgSort4Info& params,
             sim::Site site = sim::Site::here()) {
  sim::Core& core = sim::begin("MrgSort", sim::kVector, site);
  sim::expect_aligned(dst.place);
  uint32_t heads[] = {lists.src1.place.address, lists.src2.place.address, lists.src3.place.address,
                      lists.src4.place.address};
  uint16_t lengths[4];
  uint32_t bytes = 0;
  for (int list = 0; list < 4; ++list) {
    lengths[list] = params.validBit >> list & 1 ? params.elementLengths[list] : 0;
    bytes += lengths[list] * sim::kRecordBytes;
  }
  for (uint32_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
    sim::merge<T>(dst.place.address + repeat * bytes, heads, lengths, params.ifExhaustedSuspension,
                  core.registers.merged);
    for (uint32_t& head : heads) head += bytes;
  }
}

// How many records the latest MrgSort took of each list.
inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
  const uint16_t* merged = sim::core().registers.merged;
  first = merged[0];
  second = merged[1];
  third = merged[2];
  fourth = merged[3];
}

// Each repeat splits 32 records.
template <class T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& records,
             int32_t repeats, sim::Site site = sim::Site::here()) {
  sim::by_count("Extract", 0, site);
  sim::expect_aligned(scores.place, indices.place, records.place);
  const int64_t count = int64_t{repeats} * sim::kSortedTogether;
  const auto record = [&](int64_t i) { return records.place.address + i * sim::kRecordBytes; };
  for (int64_t i = 0; i < count; ++i) sim::move<T>(sim::View(scores).at(i), record(i));
  for (int64_t i = 0; i < count; ++i) sim::move<uint32_t>(sim::View(indices).at(i), record(i) + sim::kIndexOffset);
  sim::core().commit();
}

}  // namespace AscendC
