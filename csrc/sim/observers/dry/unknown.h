// Note [Unknown values]
// Work that a dry run skips leaves its outputs unknown, and so does work that reads what is unknown. Each unknown range
// has a harmless stand-in. A stand-in is only a pattern until something small reads it, so large tensors cost no RAM.
#pragma once

#include <c10/core/ScalarType.h>

#include <deque>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "sim/base/interval_map.h"
#include "sim/runtime/memory.h"

namespace npusim::dry {

// A floating-point tensor of more elements than this is not computed.
constexpr size_t kSmallFloats = size_t{256} << 10;

// Note [Maps of routing]
// Megatron scatters each token's experts into zeros that have the scores' shape, gathers that map from all ranks, and
// takes its shapes from it. So a large fill is assumed and not unknown, and work on what is assumed that indexes or
// gives integers may be larger than other work: up to this many integers.
constexpr size_t kLargestMap = size_t{32} << 20;

// This much is not worth saving.
constexpr size_t kFewBytes = size_t{16} << 10;

enum class Doubt : uint8_t {
  kNone,
  kAssumed,  // made up, but fit for a shape: balanced routing, a large fill, or what ranks like this one would send
  kUnknown,
};

struct StandIn {
  Doubt doubt = Doubt::kNone;
  bool is_float = false;
  std::optional<uint64_t> pattern = {};  // none if the bytes hold the stand-in already
};

// The bytes of `value` in that dtype, repeated.
uint64_t pattern_of(double value, c10::ScalarType type);

// Of the host's memory, this takes only the spans that host_tensors.h gives. The rest is always known.
class Unknowns {
 public:
  // The greatest doubt within the span, with the first stand-in that has it.
  StandIn at(const Span& span);

  // Whether none of the span's bytes matter.
  bool is_all_patterns(const Span& span);

  void set(const Span& span, const StandIn& stand_in);
  void copy(const Span& to, const Span& from);

  // Writes the span's patterns into its bytes.
  void realize(const Span& span);

  // Gives the span's bytes, or their stand-ins, to the host.
  void read(const Span& span, char* to);

  void add(const Allocation& allocation);
  void forget(const Allocation& allocation);

  // For work that may have read, or written, anything on any device. The bytes stay, as their own stand-ins.
  Doubt anywhere();
  void doubt_everything();

  // Note [Spare values]
  // A model may be made of many tensors that are each small enough to be real. So known values that may be weights are
  // spare, until something overwrites them or uses them as integers. When too many are, the oldest become unknown, and
  // give their pages back.
  void make_spare(const Span& span);
  void keep(const Span& span);

  std::mutex& mutex() { return mutex_; }

 private:
  struct Spare {
    const Allocation* allocation;
    size_t begin, end;
    uint64_t number;
  };

  IntervalMap<StandIn>* find(const Span& span);
  void stop_being_spare(const Span& span);
  std::vector<std::pair<size_t, size_t>> what_is_left(const Spare& spare);
  void give_up_spares();

  std::mutex mutex_;
  std::unordered_map<const Allocation*, IntervalMap<StandIn>> ranges_;
  std::unordered_map<const Allocation*, IntervalMap<uint64_t>> live_;  // the devices', with the numbers of their spares
  std::deque<Spare> spares_;                                           // oldest first
  size_t spare_bytes_ = 0;                                             // at most
  uint64_t spares_made_ = 0;
};

}  // namespace npusim::dry
