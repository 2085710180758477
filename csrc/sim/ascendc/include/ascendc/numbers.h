// The element types that C++ lacks.
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cfloat>
#include <climits>
#include <limits>
#include <type_traits>
#include <utility>

#if defined(__aarch64__) && !defined(__clang__) && __GNUC__ < 13
using half = __fp16;
#elif defined(__FLT16_MAX__)
using half = _Float16;
#else
#error "Ascend C kernels need a compiler that has _Float16: GCC 12, Clang 15, or a later one. Name it in CXX"
#endif

namespace npusim::ascendc {

template <class To, class From>
To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

}  // namespace npusim::ascendc

struct bfloat16_t {
  bfloat16_t() = default;

  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_same_v<T, half>>>
  constexpr bfloat16_t(T value) : bits(nearest(static_cast<float>(value))) {}

  constexpr operator float() const { return __builtin_bit_cast(float, uint32_t{bits} << 16); }

  uint16_t bits;

 private:
  static constexpr uint16_t nearest(float value) {
    if (value != value) return 0x7FC0;
    const auto wide = __builtin_bit_cast(uint32_t, value);
    return static_cast<uint16_t>((wide + 0x7FFF + (wide >> 16 & 1)) >> 16);
  }
};

namespace AscendC {

namespace sim = ::npusim::ascendc;

using ::bfloat16_t;
using ::half;

// Two share a byte, the first in its low half. Offsets and counts are of values.
struct int4b_t {
  uint8_t pair;
};

}  // namespace AscendC

namespace npusim::ascendc {

template <class T>
constexpr uint32_t kBits = std::is_same_v<T, AscendC::int4b_t> ? 4 : 8 * sizeof(T);

template <class T>
constexpr bool kIsNarrowFloat = std::is_same_v<T, half> || std::is_same_v<T, bfloat16_t>;

template <class T>
constexpr bool kIsFloat = kIsNarrowFloat<T> || std::is_floating_point_v<T>;

// Half precision computes in float32, and rounds once.
template <class T>
using Wide = std::conditional_t<kIsNarrowFloat<T>, float, T>;

template <class T>
using Unsigned = std::conditional_t<
    sizeof(T) == 1, uint8_t,
    std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;

// For a parameter that converts to the type which other arguments decide.
template <class T>
using Given = std::enable_if_t<true, T>;

template <class T>
constexpr int64_t bytes_of(int64_t count) {
  return kBits<T> == 4 ? count / 2 : count * static_cast<int64_t>(sizeof(T));
}

constexpr int64_t round_up(int64_t value, int64_t unit) {
  return (value + unit - 1) / unit * unit;
}

// A NaN wins.
template <class T>
T larger(T a, T b) {
  return a > b || a != a ? a : b;
}

template <class T>
T smaller(T a, T b) {
  return a < b || a != a ? a : b;
}

}  // namespace npusim::ascendc
