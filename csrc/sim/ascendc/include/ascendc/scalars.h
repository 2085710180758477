// Functions of plain numbers, and of types.
//
// Kernels often define helpers with these names. So each takes its arguments in a way that loses to any other overload.
#pragma once

#include "numbers.h"

namespace npusim::ascendc {

struct Integer {
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
  constexpr Integer(T value) : value(static_cast<int64_t>(value)) {}

  int64_t value;
};

template <class... T>
constexpr bool kAreNumbers = ((std::is_arithmetic_v<T> || std::is_enum_v<T> || kIsFloat<T>) && ...);

template <class A, class B>
constexpr auto pick(bool wants_larger, A a, B b) {
  using Common = std::common_type_t<A, B>;
  const auto first = static_cast<Common>(a), second = static_cast<Common>(b);
  const bool takes_second = wants_larger ? first < second : second < first;
  return takes_second ? second : first;
}

namespace unqualified {

template <class... T, class = std::enable_if_t<sizeof...(T) == 2 && kAreNumbers<T...>>>
constexpr auto min(T... values) {
  return pick(false, values...);
}

template <class... T, class = std::enable_if_t<sizeof...(T) == 2 && kAreNumbers<T...>>>
constexpr auto max(T... values) {
  return pick(true, values...);
}

// For the types that the C library's is ambiguous for.
template <class... T,
          class = std::enable_if_t<sizeof...(T) == 1 && ((std::is_unsigned_v<T> || kIsNarrowFloat<T>) && ...)>>
constexpr auto abs(T... value) {
  return pick(true, value..., static_cast<T>(std::is_unsigned_v<T> ? 0 : -static_cast<float>(value))...);
}

inline uint64_t sbitset0(uint64_t bits, int64_t index) {
  return bits & ~(uint64_t{1} << (index & 63));
}

inline uint64_t sbitset1(uint64_t bits, int64_t index) {
  return bits | uint64_t{1} << (index & 63);
}

}  // namespace unqualified
}  // namespace npusim::ascendc

using namespace npusim::ascendc::unqualified;

namespace AscendC {

constexpr float PI = 3.14159265358979f;

constexpr int32_t DivCeil(sim::Integer a, sim::Integer b) {
  return b.value ? static_cast<int32_t>((a.value + b.value - 1) / b.value) : 0;
}

constexpr uint32_t Ceil(sim::Integer a, sim::Integer b) {
  return DivCeil(a, b);
}

constexpr int32_t CeilDivision(sim::Integer a, sim::Integer b) {
  return DivCeil(a, b);
}

constexpr uint32_t CeilDiv(sim::Integer a, sim::Integer b) {
  return DivCeil(a, b);
}

constexpr uint32_t AlignDown(sim::Integer a, sim::Integer b) {
  return b.value ? static_cast<uint32_t>(a.value / b.value * b.value) : 0;
}

constexpr uint32_t AlignUp(sim::Integer a, sim::Integer b) {
  return static_cast<uint32_t>(Ceil(a, b) * b.value);
}

// The place of the lowest bit that has this value, or -1.
template <int kBit>
int64_t ScalarGetSFFValue(uint64_t bits) {
  return __builtin_ffsll(static_cast<long long>(kBit ? bits : ~bits)) - 1;
}

template <int kBit>
int64_t ScalarGetCountOfValue(uint64_t bits) {
  return __builtin_popcountll(kBit ? bits : ~bits);
}

inline int64_t ScalarCountLeadingZero(uint64_t bits) {
  return bits ? __builtin_clzll(bits) : 64;
}

struct AscendCUtils {
  static constexpr int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
};

template <class A, class B>
struct IsSameType : std::is_same<A, B> {};

template <bool kCondition, class A, class B>
struct Conditional : std::conditional<kCondition, A, B> {};

namespace Std {
using sim::unqualified::max;
using sim::unqualified::min;
using std::conditional;
using std::conditional_t;
using std::enable_if;
using std::enable_if_t;
using std::is_same;
using std::is_same_v;
}  // namespace Std

}  // namespace AscendC
