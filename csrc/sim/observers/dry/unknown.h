// Note [Unknown values]
// Work that a dry run skips leaves its outputs unknown, and so does work that reads what is unknown. Each unknown range
// has a harmless stand-in. A stand-in is only a pattern until something small reads it, so large tensors cost no RAM.
#pragma once

#include <c10/core/ScalarType.h>

#include <mutex>
#include <optional>
#include <unordered_map>

#include "sim/base/interval_map.h"
#include "sim/runtime/memory.h"

namespace npusim::dry {

enum class Doubt : uint8_t {
  kNone,
  kAssumed,  // made up, but fit to decide a shape: balanced routing, or what ranks like this one would send
  kUnknown,
};

struct StandIn {
  Doubt doubt = Doubt::kNone;
  bool is_float = false;
  std::optional<uint64_t> pattern = {};  // none if the bytes hold the stand-in already
};

// The bytes of `value` in that dtype, repeated.
uint64_t pattern_of(double value, c10::ScalarType type);

// Host memory is always known.
class Unknowns {
 public:
  // The greatest doubt within the span, with the first stand-in that has it.
  StandIn at(const Span& span);

  void set(const Span& span, const StandIn& stand_in);
  void copy(const Span& to, const Span& from);

  // Writes the span's patterns into its bytes.
  void realize(const Span& span);

  // Gives the span's bytes, or their stand-ins, to the host.
  void read(const Span& span, char* to);

  void forget(const Allocation& allocation);

 private:
  IntervalMap<StandIn>* find(const Span& span);

  std::mutex mutex_;
  std::unordered_map<const Allocation*, IntervalMap<StandIn>> ranges_;
};

}  // namespace npusim::dry
