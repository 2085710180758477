// Conversions between element types.
#pragma once

#include "lanes.h"

namespace AscendC {

// RINT is to the nearest, with ties to even here. ROUND takes ties away from zero. ODD sets the last bit of a result
// that is not exact.
enum class RoundMode : uint8_t { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };

}  // namespace AscendC

namespace npusim::ascendc {

using AscendC::int4b_t;
using AscendC::RoundMode;

template <class Real>
Real whole_number(Real value, RoundMode mode) {
  switch (mode) {
    case RoundMode::CAST_FLOOR:
      return std::floor(value);
    case RoundMode::CAST_CEIL:
      return std::ceil(value);
    case RoundMode::CAST_ROUND:
      return std::round(value);
    case RoundMode::CAST_TRUNC:
      return std::trunc(value);
    default:
      return std::nearbyint(value);
  }
}

// `Real` holds the value exactly.
template <class To, class Real>
To to_float(Real value, RoundMode mode) {
  const auto real = [](To each) { return static_cast<Real>(Wide<To>(each)); };
  const To nearest = static_cast<To>(static_cast<Wide<To>>(value));
  if (mode <= RoundMode::CAST_RINT || real(nearest) == value || value != value) return nearest;
  const auto bits = bits_as<Unsigned<To>>(nearest);
  const Unsigned<To> inner = std::fabs(real(nearest)) > std::fabs(value) ? bits - 1 : bits;
  const To toward_zero = bits_as<To>(inner), away = bits_as<To>(Unsigned<To>(inner + 1));
  switch (mode) {
    case RoundMode::CAST_FLOOR:
      return value < 0 ? away : toward_zero;
    case RoundMode::CAST_CEIL:
      return value < 0 ? toward_zero : away;
    case RoundMode::CAST_ROUND:
      return value - real(toward_zero) == real(away) - value ? away : nearest;
    case RoundMode::CAST_ODD:
      return inner % 2 ? toward_zero : away;
    default:
      return toward_zero;
  }
}

// No source settles an integer that overflows, which saturates here, nor a fraction under CAST_NONE.
template <class To, class Real>
Element<To> to_integer(Real value, RoundMode mode, To lowest, To highest) {
  const Real whole = whole_number(value, mode);
  if (whole != whole) return {0, kDoubtful};
  if (whole < static_cast<Real>(lowest)) return {lowest, kDoubtful};
  if (whole >= static_cast<Real>(highest) + 1) return {highest, kDoubtful};
  return {static_cast<To>(whole), mode == RoundMode::CAST_NONE && whole != value ? kDoubtful : Doubt{0}};
}

template <class To, class From>
Element<To> convert(From from, RoundMode mode) {
  using Real = std::conditional_t<sizeof(From) == 8, long double, std::conditional_t<kIsFloat<From>, float, double>>;
  const auto value = static_cast<Real>(Wide<From>(from));
  if constexpr (!kIsFloat<To>) {
    return to_integer(value, mode, std::numeric_limits<To>::min(), std::numeric_limits<To>::max());
  } else if constexpr (std::is_same_v<To, From>) {
    return {static_cast<To>(mode == RoundMode::CAST_NONE ? value : whole_number(value, mode)), 0};
  } else if constexpr (std::is_same_v<To, half> && std::is_same_v<From, int32_t>) {
    return {to_float<To>(value * core().registers.dequantization_scale, mode), 0};
  } else {
    return {to_float<To>(value, mode), 0};
  }
}

template <class From>
auto element_at(const char* data, size_t index) {
  if constexpr (std::is_same_v<From, int4b_t>) {
    return static_cast<int8_t>(static_cast<int8_t>(data[index / 2] << (index % 2 ? 0 : 4)) >> 4);
  } else {
    return reinterpret_cast<const From*>(data)[index];
  }
}

template <class To, class From>
void cast_loop(const void* rounding, char* const* data, size_t count, Doubt* doubt) {
  const RoundMode mode = *static_cast<const RoundMode*>(rounding);
  char *const to = data[0], *const from = data[1];
  for (size_t i = 0; i < count; ++i) {
    if constexpr (std::is_same_v<To, int4b_t>) {
      const auto result = to_integer<int8_t>(static_cast<float>(element_at<From>(from, i)), mode, -8, 7);
      const int shift = i % 2 * 4;
      to[i / 2] = static_cast<char>((to[i / 2] & (0xF0 >> shift)) | (result.value & 0xF) << shift);
      if (result.doubt && doubt) doubt[i / 2] = kDoubtful;
    } else {
      const Element<To> result = convert<To>(element_at<From>(from, i), mode);
      reinterpret_cast<To*>(to)[i] = result.value;
      if (result.doubt && doubt) __builtin_memset(doubt + i * sizeof(To), kDoubtful, sizeof(To));
    }
  }
}

template <class To, class From>
void cast(const Lanes& lanes, View<To> to, View<From> from, RoundMode mode) {
  const Operand operands[] = {to, from};
  core().compute(lanes, operands, 2, Spread::kElement, cast_loop<To, From>, &mode);
}

}  // namespace npusim::ascendc

namespace AscendC {

template <class To, class From, bool kSetsMask = true>
void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode mode, int32_t count,
          sim::Site site = sim::Site::here()) {
  sim::cast(sim::by_count("Cast", count, site), sim::View(dst), sim::View(src), mode);
}

template <class To, class From, bool kSetsMask = true>
void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode mode, sim::Mask mask, int32_t repeats,
          const UnaryRepeatParams& params, sim::Site site = sim::Site::here()) {
  sim::cast(sim::by_repeat("Cast", kSetsMask, mask, repeats, site), sim::View(dst, params.dst()),
            sim::View(src, params.src()), mode);
}

// A Cast from int32_t to half multiplies by it.
inline void SetDeqScale(half scale) {
  sim::core().registers.dequantization_scale = scale;
}

template <class From, class To, RoundMode kMode>
To ScalarCast(From value) {
  return sim::convert<To>(value, kMode).value;
}

template <class T>
float ToFloat(T value) {
  return static_cast<float>(value);
}

inline bfloat16_t ToBfloat16(float value) {
  return value;
}

}  // namespace AscendC
