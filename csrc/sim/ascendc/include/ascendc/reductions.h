// Sums, maxima and minima. A result may start on any element. Scratch space is not used.
#pragma once

#include "lanes.h"

namespace AscendC {

enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

// Of a matrix, A is an axis that stays and R one that is reduced.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

// There are `outter` rows of `inner` elements, of which the first `n` count.
struct SumParams {
  uint32_t outter = 1, inner = 0, n = 0;
};

using MeanParams = SumParams;

}  // namespace AscendC

namespace npusim::ascendc {

using AscendC::ReduceOrder;

enum class Reduction { kSum, kMax, kMin };

// A sum is kept wide and rounded once. Of equal extremes, the first gives the index.
template <class T, Reduction kKind>
struct Total {
  void add(uint32_t address, int64_t position) {
    const Element<T> element = load<T>(address);
    const Value next = Wide<T>(element.value);
    is_doubtful |= element.doubt != 0;
    if (kKind == Reduction::kSum) {
      value += next;
    } else if (is_empty || (value == value && !(kKind == Reduction::kMax ? next <= value : next >= value))) {
      value = next;
      index = position;
    }
    is_empty = false;
  }

  void add(const Lanes& lanes, View<T> source, int64_t repeat, int64_t first, int64_t count, int64_t position) {
    is_doubtful |= lanes.is_unsettled;
    for (int64_t lane = first; lane < first + count; ++lane) {
      if (lanes.has(repeat, lane, kWidth<T>)) add(source.at(repeat, lane), position + lane);
    }
  }

  void store_value(uint32_t address) const { store(address, static_cast<T>(static_cast<Wide<T>>(value)), is_doubtful); }

  // As an integer's bits, in an element's place.
  void store_index(uint32_t address) const { store(address, static_cast<Unsigned<T>>(index), is_doubtful); }

  using Value = std::conditional_t<kIsFloat<T>, double, int64_t>;
  Value value = 0;
  int64_t index = 0;
  bool is_empty = true, is_doubtful = false;
};

template <Reduction kKind, class T>
void reduce_all(const Lanes& lanes, View<T> result, View<T> source, bool has_index) {
  expect_aligned(source);
  Total<T, kKind> total;
  for (int64_t repeat = 0; repeat < lanes.repeats_of(kWidth<T>); ++repeat)
    total.add(lanes, source, repeat, 0, kWidth<T>, repeat * kWidth<T>);
  total.store_value(result.at(0));
  if (has_index) total.store_index(result.at(1));
  core().commit();
}

// `stride` counts results.
template <Reduction kKind, class T>
void reduce_repeats(const Lanes& lanes, View<T> result, int64_t stride, View<T> source, ReduceOrder order) {
  expect_aligned(source);
  const int64_t size = order <= ReduceOrder::ORDER_INDEX_VALUE ? 2 : 1;
  for (int64_t repeat = 0; repeat < lanes.repeats_of(kWidth<T>); ++repeat) {
    Total<T, kKind> total;
    total.add(lanes, source, repeat, 0, kWidth<T>, 0);
    const int64_t at = repeat * stride * size;
    if (order != ReduceOrder::ORDER_ONLY_INDEX)
      total.store_value(result.at(at + (order == ReduceOrder::ORDER_INDEX_VALUE)));
    if (order != ReduceOrder::ORDER_ONLY_VALUE)
      total.store_index(result.at(at + (order == ReduceOrder::ORDER_VALUE_INDEX)));
    core().commit();
  }
}

// One result for each `group` lanes, unless the mask has none of them. `stride` counts the results of a whole repeat.
template <Reduction kKind, class T>
void reduce_groups(const Lanes& lanes, View<T> result, int64_t stride, View<T> source, int64_t group) {
  expect_aligned(source);
  const int64_t groups = kWidth<T> / group;
  for (int64_t repeat = 0; repeat < lanes.repeats_of(kWidth<T>); ++repeat) {
    for (int64_t i = 0; i < groups; ++i) {
      Total<T, kKind> total;
      total.add(lanes, source, repeat, i * group, group, 0);
      if (!total.is_empty) total.store_value(result.at(repeat * stride * groups + i));
    }
    core().commit();
  }
}

// Result i is of `count` elements, `step` apart, from element i * `stride`.
struct Lines {
  int64_t results, stride, count, step;
};

template <Reduction kKind, class T>
void reduce_lines(View<T> result, View<T> source, Lines lines, bool is_mean = false) {
  expect_aligned(source);
  for (int64_t i = 0; i < lines.results; ++i) {
    Total<T, kKind> total;
    for (int64_t j = 0; j < lines.count; ++j) total.add(source.at(i * lines.stride + j * lines.step), j);
    if (is_mean && lines.count) total.value /= lines.count;
    total.store_value(result.at(i));
  }
  core().commit();
}

template <class T, class Axes>
Lines lines_of(const uint32_t* shape, bool is_padded) {
  const int64_t row = is_padded ? round_up(shape[1], kBlockBytes / sizeof(T)) : shape[1];
  if (std::is_same_v<Axes, AscendC::Pattern::Reduce::AR>) return {shape[0], row, shape[1], 1};
  return {shape[1], 1, shape[0], row};
}

}  // namespace npusim::ascendc

// Of all the elements. A maximum or a minimum can be followed by its index.
#define NPUSIM_REDUCE_ALL(Name, kind)                                                                          \
  template <class T, bool kSetsMask = true>                                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t count,        \
            bool has_index = false, sim::Site site = sim::Site::here()) {                                      \
    sim::reduce_all<sim::Reduction::kind, T>(sim::by_count(#Name, count, site), dst, src, has_index);          \
  }                                                                                                            \
  template <class T, bool kSetsMask = true>                                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&, sim::Mask mask,       \
            int32_t repeats, int32_t src_stride, bool has_index = false, sim::Site site = sim::Site::here()) { \
    const sim::Lanes lanes = sim::by_repeat(#Name, kSetsMask, mask, 0, site);                                  \
    sim::reduce_all<sim::Reduction::kind, T>({lanes.count, repeats, {lanes.mask[0], lanes.mask[1]}}, dst,      \
                                             {src, {1, src_stride}}, has_index);                               \
  }

#define NPUSIM_REDUCE_AXIS(Name, kind)                                                                                \
  template <class T, class Axes, bool kReusesSource = false>                                                          \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* shape, bool is_padded,              \
            sim::Site site = sim::Site::here()) {                                                                     \
    sim::by_count(#Name, 0, site);                                                                                    \
    sim::reduce_lines<sim::Reduction::kind, T>(dst, src, sim::lines_of<T, Axes>(shape, is_padded));                   \
  }                                                                                                                   \
  template <class T, class Axes, bool kReusesSource = false>                                                          \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&, const uint32_t* shape, \
            bool is_padded, sim::Site site = sim::Site::here()) {                                                     \
    Name<T, Axes>(dst, src, shape, is_padded, site);                                                                  \
  }

#define NPUSIM_REDUCE_REPEATS(Name, kind, usual_order)                                                                 \
  template <class T, bool kSetsMask = true>                                                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask, int32_t repeats, int32_t dst_stride, \
            int32_t block_stride, int32_t repeat_stride, ReduceOrder order = ReduceOrder::usual_order,                 \
            sim::Site site = sim::Site::here()) {                                                                      \
    sim::reduce_repeats<sim::Reduction::kind, T>(sim::by_repeat(#Name, kSetsMask, mask, repeats, site), dst,           \
                                                 dst_stride, {src, {block_stride, repeat_stride}}, order);             \
  }

// These take the repeats before the mask.
#define NPUSIM_REDUCE_GROUPS(Name, kind, group)                                                                        \
  template <class T, bool kSetsMask = true>                                                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats, sim::Mask mask, int32_t dst_stride, \
            int32_t block_stride, int32_t repeat_stride, sim::Site site = sim::Site::here()) {                         \
    sim::reduce_groups<sim::Reduction::kind, T>(sim::by_repeat(#Name, kSetsMask, mask, repeats, site), dst,            \
                                                dst_stride, {src, {block_stride, repeat_stride}}, group);              \
  }

#define NPUSIM_REDUCE_ROWS(Name, is_mean)                                                                      \
  template <class T>                                                                                           \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& params,                     \
            sim::Site site = sim::Site::here()) {                                                              \
    sim::by_count(#Name, 0, site);                                                                             \
    sim::reduce_lines<sim::Reduction::kSum, T>(dst, src, {params.outter, params.inner, params.n, 1}, is_mean); \
  }                                                                                                            \
  template <class T>                                                                                           \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,                 \
            const SumParams& params, sim::Site site = sim::Site::here()) {                                     \
    Name(dst, src, params, site);                                                                              \
  }

namespace AscendC {

NPUSIM_REDUCE_ALL(ReduceSum, kSum)
NPUSIM_REDUCE_ALL(ReduceMax, kMax)
NPUSIM_REDUCE_ALL(ReduceMin, kMin)

NPUSIM_REDUCE_AXIS(ReduceSum, kSum)
NPUSIM_REDUCE_AXIS(ReduceMax, kMax)
NPUSIM_REDUCE_AXIS(ReduceMin, kMin)

NPUSIM_REDUCE_REPEATS(WholeReduceSum, kSum, ORDER_ONLY_VALUE)
NPUSIM_REDUCE_REPEATS(WholeReduceMax, kMax, ORDER_VALUE_INDEX)
NPUSIM_REDUCE_REPEATS(WholeReduceMin, kMin, ORDER_VALUE_INDEX)

NPUSIM_REDUCE_GROUPS(BlockReduceSum, kSum, ONE_BLK_SIZE / sizeof(T))
NPUSIM_REDUCE_GROUPS(BlockReduceMax, kMax, ONE_BLK_SIZE / sizeof(T))
NPUSIM_REDUCE_GROUPS(BlockReduceMin, kMin, ONE_BLK_SIZE / sizeof(T))
NPUSIM_REDUCE_GROUPS(PairReduceSum, kSum, 2)

NPUSIM_REDUCE_ROWS(Sum, false)
NPUSIM_REDUCE_ROWS(Mean, true)

}  // namespace AscendC

#undef NPUSIM_REDUCE_ALL
#undef NPUSIM_REDUCE_AXIS
#undef NPUSIM_REDUCE_REPEATS
#undef NPUSIM_REDUCE_GROUPS
#undef NPUSIM_REDUCE_ROWS
