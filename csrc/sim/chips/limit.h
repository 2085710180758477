// One thing that some chips refuse, or that a run should only mention.
#pragma once

#include "sim/base/dtypes.h"
#include "sim/chips/profiles.h"
#include "sim/chips/value.h"

namespace npusim::chips {

using ChipSet = uint32_t;  // one bit for each of kChips

struct Limit {
  enum class Of : uint8_t { kInput, kResult, kEvery, kArgument };
  enum class Effect : uint8_t { kRefused, kSlow, kDiffers };
  static constexpr int64_t kAny = INT64_MAX;

  ChipSet chips;
  int status;
  const char* accepts;
  const char* source;
  DtypeSet only_with;  // if any, the limit holds only for an input of these dtypes
  std::span<const std::string_view> arguments;
  std::span<const std::string_view> spared;  // the exceptions to a limit on every operator

  // A limit has one of these: dtypes, a rank, a length of lists, a condition on `arguments`, or the whole operator.
  DtypeSet refused;
  Of of;
  int64_t rank;
  int64_t length;
  bool (*holds)(const Value* arguments);
  bool is_lacking;

  Effect effect;  // unless it is kRefused, the call runs, and `accepts` is the whole message
};

extern const std::span<const Limit> kLimits;
extern const std::span<const int> kEverywhere;  // those of kLimits that are on every operator

}  // namespace npusim::chips
