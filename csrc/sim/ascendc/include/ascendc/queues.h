// The pipe, which shares out on-chip memory, and its queues and buffers.
#pragma once

#include "synchronization.h"

namespace npusim::ascendc {

using AscendC::TPosition;

constexpr bool is_simulated(TPosition position) {
  return position <= TPosition::A1 || position == TPosition::B1 || position >= TPosition::VECIN;
}

constexpr bool is_in_cube(TPosition position) {
  return position == TPosition::A1 || position == TPosition::B1;
}

// Which unit fills a buffer that moves from `from` to `to`, and which empties it.
constexpr Unit producer_of(TPosition from, TPosition to) {
  if (from == TPosition::GM || (from == TPosition::VECIN && to == TPosition::VECOUT)) return kLoader;
  return from == TPosition::VECOUT && to == TPosition::GM ? kVector : kEveryUnit;
}

constexpr Unit consumer_of(TPosition from, TPosition to) {
  if (to == TPosition::GM || (from == TPosition::VECIN && to == TPosition::VECOUT)) return kStorer;
  return from == TPosition::GM && to == TPosition::VECIN ? kVector : kEveryUnit;
}

constexpr TPosition source_of(TPosition position) {
  return position == TPosition::VECIN || is_in_cube(position) ? TPosition::GM : position;
}

constexpr TPosition target_of(TPosition position) {
  return position == TPosition::VECOUT ? TPosition::GM : position;
}

}  // namespace npusim::ascendc

namespace AscendC {

template <TPosition kFrom, TPosition kTo, int32_t kDepth, auto kOptions = 0>
class TQueBind {
  static_assert(sim::is_simulated(kFrom) && sim::is_simulated(kTo), "the cube unit is not simulated");

 public:
  template <class T>
  LocalTensor<T> AllocTensor(sim::Site site = sim::Site::here()) {
    return LocalTensor<T>(sim::begin("AllocTensor", sim::kScalar, site).allocate(queue_));
  }

  template <class T>
  void AllocTensor(LocalTensor<T>& tensor, sim::Site site = sim::Site::here()) {
    tensor = AllocTensor<T>(site);
  }

  template <class T>
  void FreeTensor(const LocalTensor<T>& tensor, sim::Site site = sim::Site::here()) {
    sim::begin("FreeTensor", sim::kScalar, site).release(queue_, tensor.place);
  }

  template <class T>
  bool EnQue(const LocalTensor<T>& tensor, sim::Site site = sim::Site::here()) {
    return EnQue<kFrom, kTo, T>(tensor, site);
  }

  template <TPosition kSource, TPosition kTarget, class T>
  bool EnQue(const LocalTensor<T>& tensor, sim::Site site = sim::Site::here()) {
    sim::begin("EnQue", sim::kScalar, site).enqueue(queue_, tensor.place, sim::producer_of(kSource, kTarget));
    return true;
  }

  template <class T>
  LocalTensor<T> DeQue(sim::Site site = sim::Site::here()) {
    return DeQue<kFrom, kTo, T>(site);
  }

  template <class T>
  void DeQue(LocalTensor<T>& tensor, sim::Site site = sim::Site::here()) {
    tensor = DeQue<T>(site);
  }

  template <TPosition kSource, TPosition kTarget, class T>
  LocalTensor<T> DeQue(sim::Site site = sim::Site::here()) {
    return LocalTensor<T>(sim::begin("DeQue", sim::kScalar, site).dequeue(queue_, sim::consumer_of(kSource, kTarget)));
  }

  bool HasIdleBuffer() const { return sim::core().state_of(queue_).free > 0; }
  bool HasTensorInQue() const { return GetTensorCountInQue() > 0; }
  bool VacantInQue() const { return GetTensorCountInQue() < kDepth; }
  int32_t GetTensorCountInQue() const { return sim::core().state_of(queue_).queued; }
  void FreeAllEvent() {}

 private:
  friend class TPipe;

  int queue_ = -1;
};

template <TPosition kPosition, int32_t kDepth, auto kOptions = 0>
class TQue : public TQueBind<sim::source_of(kPosition), sim::target_of(kPosition), kDepth, kOptions> {};

// It has a queue's calls too, for its one buffer.
template <TPosition kPosition = TPosition::LCM>
class TBuf {
  static_assert(sim::is_simulated(kPosition), "the cube unit is not simulated");

 public:
  template <class T>
  LocalTensor<T> Get() const {
    return LocalTensor<T>(place_);
  }

  template <class T>
  LocalTensor<T> Get(uint32_t count) const {
    return GetWithOffset<T>(count, 0);
  }

  template <class T>
  LocalTensor<T> GetWithOffset(uint32_t count, uint32_t byte_offset) const {
    return LocalTensor<T>(kPosition, place_.address + byte_offset, count);
  }

  template <class T>
  LocalTensor<T> AllocTensor() const {
    return Get<T>();
  }

  template <class T>
  LocalTensor<T> DeQue() const {
    pipe_barrier(PIPE_ALL);
    return Get<T>();
  }

  template <class T>
  void EnQue(const LocalTensor<T>&) const {}

  template <class T>
  void FreeTensor(const LocalTensor<T>&) const {}

 private:
  friend class TPipe;

  sim::Local place_;
};

class TPipe {
 public:
  TPipe() { Init(); }
  TPipe(const TPipe&) = delete;

  void Init() {
    sim::core().registers.pipe = this;
    Reset();
  }

  void Reset() {
    pipe_barrier(PIPE_ALL);
    used_ = 0;
    used_in_cube_ = 0;
    for (uint8_t& events : taken_events_) events = 0;
  }

  void Destroy() { Reset(); }

  template <TPosition kFrom, TPosition kTo, int32_t kDepth, auto kOptions>
  bool InitBuffer(TQueBind<kFrom, kTo, kDepth, kOptions>& queue, uint8_t buffers, uint32_t bytes,
                  sim::Site site = sim::Site::here()) {
    const sim::Local first = reserve(kTo, buffers, bytes, site);
    queue.queue_ = sim::core().make_queue(sim::producer_of(kFrom, kTo), sim::consumer_of(kFrom, kTo), first, buffers);
    return true;
  }

  template <TPosition kPosition>
  bool InitBuffer(TBuf<kPosition>& buffer, uint32_t bytes, sim::Site site = sim::Site::here()) {
    buffer.place_ = reserve(kPosition, 1, bytes, site);
    return true;
  }

  template <TPosition kPosition>
  bool InitBuffer(TBuf<kPosition>& buffer, uint8_t buffers, uint32_t bytes, sim::Site site = sim::Site::here()) {
    buffer.place_ = reserve(kPosition, buffers, bytes, site);
    return true;
  }

  // The first that is not taken.
  TEventID FetchEventID(HardEvent event) const {
    return static_cast<TEventID>(__builtin_ctz(~unsigned{taken_events_[static_cast<int>(event)]}));
  }

  template <HardEvent kEvent>
  TEventID FetchEventID() const {
    return FetchEventID(kEvent);
  }

  template <HardEvent kEvent>
  TEventID AllocEventID() {
    const TEventID event = FetchEventID(kEvent);
    taken_events_[static_cast<int>(kEvent)] |= 1 << event;
    return event;
  }

  template <HardEvent kEvent>
  void ReleaseEventID(TEventID event) {
    taken_events_[static_cast<int>(kEvent)] &= ~(1 << event);
  }

 private:
  sim::Local reserve(TPosition position, int buffers, uint32_t bytes, sim::Site site) {
    const bool is_in_cube = sim::is_in_cube(position);
    uint64_t& used = is_in_cube ? used_in_cube_ : used_;
    const uint64_t start = used, each = sim::round_up(bytes, sim::kBlockBytes);
    used += buffers * each;
    sim::begin("InitBuffer", sim::kScalar, site).reserved(used_);
    // A buffer that starts past the end must not wrap round, nor land in the cube's memory.
    const uint64_t address = is_in_cube ? sim::kCubeAddress + start : sim::smaller<uint64_t>(start, sim::kLocalBytes);
    return {static_cast<uint32_t>(address), static_cast<uint32_t>(each)};
  }

  uint64_t used_, used_in_cube_;
  uint8_t taken_events_[static_cast<int>(HardEvent::MAX)];
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() {
  return static_cast<AscendC::TPipe*>(AscendC::sim::core().registers.pipe);
}

namespace AscendC {
using ::GetTPipePtr;
}
