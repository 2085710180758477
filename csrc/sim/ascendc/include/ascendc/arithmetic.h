// The element-wise calls, each by count and by repeat. A row of a table gives a name and its formula.
#pragma once

#include "lanes.h"

#define NPUSIM_UNARY(Name, spread, formula)                                                                            \
  template <class T, bool kSetsMask = true>                                                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count, sim::Site site = sim::Site::here()) { \
    sim::map<sim::Spread::spread>(                                                                                     \
        sim::by_count(#Name, count, site), [](auto a) { return formula; }, sim::View(dst), sim::View(src));            \
  }                                                                                                                    \
  template <class T, bool kSetsMask = true>                                                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask, int32_t repeats,                     \
            const UnaryRepeatParams& params, sim::Site site = sim::Site::here()) {                                     \
    sim::map<sim::Spread::spread>(                                                                                     \
        sim::by_repeat(#Name, kSetsMask, mask, repeats, site), [](auto a) { return formula; },                         \
        sim::View(dst, params.dst()), sim::View(src, params.src()));                                                   \
  }

#define NPUSIM_BINARY(Name, spread, formula)                                                                        \
  template <class T, bool kSetsMask = true>                                                                         \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, int32_t count,       \
            sim::Site site = sim::Site::here()) {                                                                   \
    sim::map<sim::Spread::spread>(                                                                                  \
        sim::by_count(#Name, count, site), [](auto a, auto b) { return formula; }, sim::View(dst), sim::View(src0), \
        sim::View(src1));                                                                                           \
  }                                                                                                                 \
  template <class T, bool kSetsMask = true>                                                                         \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, sim::Mask mask,      \
            int32_t repeats, const BinaryRepeatParams& params, sim::Site site = sim::Site::here()) {                \
    sim::map<sim::Spread::spread>(                                                                                  \
        sim::by_repeat(#Name, kSetsMask, mask, repeats, site), [](auto a, auto b) { return formula; },              \
        sim::View(dst, params.dst()), sim::View(src0, params.src0()), sim::View(src1, params.src1()));              \
  }

#define NPUSIM_WITH_SCALAR(Name, formula)                                                                              \
  template <class T, bool kSetsMask = true>                                                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Given<T> scalar, int32_t count,                 \
            sim::Site site = sim::Site::here()) {                                                                      \
    sim::map(                                                                                                          \
        sim::by_count(#Name, count, site), [b = sim::Wide<T>(scalar)](auto a) { return formula; }, sim::View(dst),     \
        sim::View(src));                                                                                               \
  }                                                                                                                    \
  template <class T, bool kSetsMask = true>                                                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Given<T> scalar, sim::Mask mask,                \
            int32_t repeats, const UnaryRepeatParams& params, sim::Site site = sim::Site::here()) {                    \
    sim::map(                                                                                                          \
        sim::by_repeat(#Name, kSetsMask, mask, repeats, site), [b = sim::Wide<T>(scalar)](auto a) { return formula; }, \
        sim::View(dst, params.dst()), sim::View(src, params.src()));                                                   \
  }

namespace npusim::ascendc {

template <class T>
T magnitude(T a) {
  if constexpr (std::is_floating_point_v<T>) return std::fabs(a);
  return a < 0 ? -a : a;
}

template <class T>
T relu(T a) {
  return larger(a, T(0));
}

template <class T>
T shift_left(T a, T b) {
  return Unsigned<T>(b) < kBits<T> ? static_cast<T>(uint64_t{Unsigned<T>(a)} << b) : 0;
}

template <class T>
T shift_right(T a, T b) {
  if (Unsigned<T>(b) < kBits<T>) return a >> b;
  return a < 0 ? -1 : 0;
}

}  // namespace npusim::ascendc

namespace AscendC {

NPUSIM_UNARY(Abs, kElement, sim::magnitude(a))
NPUSIM_UNARY(Exp, kElement, std::exp(a))
NPUSIM_UNARY(Ln, kElement, std::log(a))
NPUSIM_UNARY(Neg, kElement, -a)
NPUSIM_UNARY(Not, kBit, ~a)
NPUSIM_UNARY(Reciprocal, kElement, 1 / a)
NPUSIM_UNARY(Relu, kElement, sim::relu(a))
NPUSIM_UNARY(Rsqrt, kElement, 1 / std::sqrt(a))
NPUSIM_UNARY(Sqrt, kElement, std::sqrt(a))

NPUSIM_BINARY(Add, kElement, (a + b))
NPUSIM_BINARY(AddRelu, kElement, sim::relu(a + b))
NPUSIM_BINARY(And, kBitUnlessZero, (a & b))
NPUSIM_BINARY(Div, kElement, (a / b))
NPUSIM_BINARY(Max, kElement, sim::larger(a, b))
NPUSIM_BINARY(Min, kElement, sim::smaller(a, b))
NPUSIM_BINARY(Mul, kElement, (a * b))
NPUSIM_BINARY(Or, kBit, (a | b))
NPUSIM_BINARY(Sub, kElement, (a - b))
NPUSIM_BINARY(SubRelu, kElement, sim::relu(a - b))

NPUSIM_WITH_SCALAR(Adds, (a + b))
NPUSIM_WITH_SCALAR(Ands, (a & b))
NPUSIM_WITH_SCALAR(Divs, (a / b))
NPUSIM_WITH_SCALAR(LeakyRelu, (a < 0 ? a * b : a))
NPUSIM_WITH_SCALAR(Maxs, sim::larger(a, b))
NPUSIM_WITH_SCALAR(Mins, sim::smaller(a, b))
NPUSIM_WITH_SCALAR(Muls, (a * b))
NPUSIM_WITH_SCALAR(Ors, (a | b))
NPUSIM_WITH_SCALAR(ShiftLeft, sim::shift_left(a, b))
NPUSIM_WITH_SCALAR(ShiftRight, sim::shift_right(a, b))
NPUSIM_WITH_SCALAR(Subs, (a - b))

// dst += src * scalar
template <class T, class U, bool kSetsMask = true>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, sim::Given<U> scalar, int32_t count,
          sim::Site site = sim::Site::here()) {
  const auto formula = [b = sim::Wide<U>(scalar)](auto old, auto a) { return old + a * b; };
  sim::map(sim::by_count("Axpy", count, site), formula, sim::View(dst), sim::View(dst), sim::View(src));
}

template <class T, class U, bool kSetsMask = true>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, sim::Given<U> scalar, sim::Mask mask, int32_t repeats,
          const UnaryRepeatParams& params, sim::Site site = sim::Site::here()) {
  const auto formula = [b = sim::Wide<U>(scalar)](auto old, auto a) { return old + a * b; };
  const sim::View result(dst, params.dst());
  sim::map(sim::by_repeat("Axpy", kSetsMask, mask, repeats, site), formula, result, result,
           sim::View(src, params.src()));
}

// dst += src0 * src1
template <class T, class U, bool kSetsMask = true>
void MulAddDst(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1, int32_t count,
               sim::Site site = sim::Site::here()) {
  const auto formula = [](auto old, auto a, auto b) { return old + a * b; };
  sim::map(sim::by_count("MulAddDst", count, site), formula, sim::View(dst), sim::View(dst), sim::View(src0),
           sim::View(src1));
}

template <class T, class U, bool kSetsMask = true>
void MulAddDst(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1, sim::Mask mask,
               int32_t repeats, const BinaryRepeatParams& params, sim::Site site = sim::Site::here()) {
  const auto formula = [](auto old, auto a, auto b) { return old + a * b; };
  const sim::View result(dst, params.dst());
  sim::map(sim::by_repeat("MulAddDst", kSetsMask, mask, repeats, site), formula, result, result,
           sim::View(src0, params.src0()), sim::View(src1, params.src1()));
}

template <class T, bool kSetsMask = true>
void Duplicate(const LocalTensor<T>& dst, sim::Given<T> scalar, int32_t count, sim::Site site = sim::Site::here()) {
  sim::map(sim::by_count("Duplicate", count, site), [scalar] { return scalar; }, sim::View(dst));
}

template <class T, bool kSetsMask = true>
void Duplicate(const LocalTensor<T>& dst, sim::Given<T> scalar, sim::Mask mask, int32_t repeats, uint16_t block_stride,
               uint8_t repeat_stride, sim::Site site = sim::Site::here()) {
  sim::map(
      sim::by_repeat("Duplicate", kSetsMask, mask, repeats, site), [scalar] { return scalar; },
      sim::View(dst, {block_stride, repeat_stride}));
}

}  // namespace AscendC

#undef NPUSIM_UNARY
#undef NPUSIM_BINARY
#undef NPUSIM_WITH_SCALAR
