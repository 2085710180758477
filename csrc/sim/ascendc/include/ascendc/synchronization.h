// Order between a core's units, and between blocks.
#pragma once

#include "tensors.h"

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX };
enum event_t : int { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

namespace npusim::ascendc {

constexpr Unit unit_of(pipe_t pipe) {
  switch (pipe) {
    case PIPE_V:
      return kVector;
    case PIPE_MTE2:
      return kLoader;
    case PIPE_MTE3:
      return kStorer;
    case PIPE_S:
      return kScalar;
    default:
      return kEveryUnit;
  }
}

constexpr uint8_t pair_of(Unit from, Unit to) {
  return from * kEveryUnit + to;
}

}  // namespace npusim::ascendc

inline void set_flag(pipe_t from, pipe_t to, int event, AscendC::sim::Site site = AscendC::sim::Site::here()) {
  using namespace npusim::ascendc;
  begin("set_flag", kScalar, site).set_flag(unit_of(from), unit_of(to), event);
}

inline void wait_flag(pipe_t from, pipe_t to, int event, AscendC::sim::Site site = AscendC::sim::Site::here()) {
  using namespace npusim::ascendc;
  begin("wait_flag", kScalar, site).wait_flag(unit_of(from), unit_of(to), event);
}

// A unit's own calls are taken to be in order, as the compiler makes them by default.
inline void pipe_barrier(pipe_t pipe) {
  using namespace npusim::ascendc;
  if (pipe == PIPE_ALL) core().order(kEveryUnit, kEveryUnit);
}

namespace AscendC {

using TEventID = int8_t;

enum class HardEvent : uint8_t {
  V_V = sim::pair_of(sim::kVector, sim::kVector),
  V_MTE2 = sim::pair_of(sim::kVector, sim::kLoader),
  V_MTE3 = sim::pair_of(sim::kVector, sim::kStorer),
  V_S = sim::pair_of(sim::kVector, sim::kScalar),
  MTE2_V = sim::pair_of(sim::kLoader, sim::kVector),
  MTE2_MTE2 = sim::pair_of(sim::kLoader, sim::kLoader),
  MTE2_MTE3 = sim::pair_of(sim::kLoader, sim::kStorer),
  MTE2_S = sim::pair_of(sim::kLoader, sim::kScalar),
  MTE3_V = sim::pair_of(sim::kStorer, sim::kVector),
  MTE3_MTE2 = sim::pair_of(sim::kStorer, sim::kLoader),
  MTE3_MTE3 = sim::pair_of(sim::kStorer, sim::kStorer),
  MTE3_S = sim::pair_of(sim::kStorer, sim::kScalar),
  S_V = sim::pair_of(sim::kScalar, sim::kVector),
  S_MTE2 = sim::pair_of(sim::kScalar, sim::kLoader),
  S_MTE3 = sim::pair_of(sim::kScalar, sim::kStorer),
  MAX = 16,
};

template <HardEvent kEvent>
void SetFlag(int32_t event, sim::Site site = sim::Site::here()) {
  constexpr int kPair = static_cast<int>(kEvent);
  sim::begin("SetFlag", sim::kScalar, site)
      .set_flag(sim::Unit(kPair / sim::kEveryUnit), sim::Unit(kPair % sim::kEveryUnit), event);
}

template <HardEvent kEvent>
void WaitFlag(int32_t event, sim::Site site = sim::Site::here()) {
  constexpr int kPair = static_cast<int>(kEvent);
  sim::begin("WaitFlag", sim::kScalar, site)
      .wait_flag(sim::Unit(kPair / sim::kEveryUnit), sim::Unit(kPair % sim::kEveryUnit), event);
}

template <pipe_t kPipe>
void PipeBarrier() {
  pipe_barrier(kPipe);
}

template <bool kVectorsOnly = true>
void SyncAll(sim::Site site = sim::Site::here()) {
  sim::begin("SyncAll", sim::kScalar, site).wait_for_all(0, !kVectorsOnly);
}

// The forms that meet in global memory leave it as it is.
template <bool kVectorsOnly = true, class T>
void SyncAll(const GlobalTensor<T>&, const LocalTensor<T>&, int32_t cores = 0, sim::Site site = sim::Site::here()) {
  sim::begin("SyncAll", sim::kScalar, site).wait_for_all(cores, !kVectorsOnly);
}

template <bool kVectorsOnly = true, class T>
void IBSet(const GlobalTensor<T>&, const LocalTensor<T>&, int32_t block, int32_t event,
           sim::Site site = sim::Site::here()) {
  sim::begin("IBSet", sim::kScalar, site).signal_block(block, event);
}

template <bool kVectorsOnly = true, class T>
void IBWait(const GlobalTensor<T>&, const LocalTensor<T>&, int32_t block, int32_t event,
            sim::Site site = sim::Site::here()) {
  sim::begin("IBWait", sim::kScalar, site).wait_for_block(block, event);
}

// Mode 0 joins all cores of one kind, 1 a block's vector cores, and 2 those and the block's cube core.
template <uint8_t kMode, pipe_t kPipe>
void CrossCoreSetFlag(uint16_t flag, sim::Site site = sim::Site::here()) {
  static_assert(kMode <= 2, "this mode of CrossCoreSetFlag is not simulated");
  sim::begin("CrossCoreSetFlag", sim::kScalar, site).signal_cores(kMode, flag);
}

template <uint8_t kMode = 0, pipe_t kPipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t flag, sim::Site site = sim::Site::here()) {
  sim::begin("CrossCoreWaitFlag", sim::kScalar, site).wait_for_cores(flag);
}

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

// There is no cache: every block sees a store at once.
template <class T, CacheLine kLines, DcciDst kWhere = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>&) {}

}  // namespace AscendC
