// The functions that a card composes of several calls. Each takes a count or the whole source, and may be given scratch
// space, which is not used here.
#pragma once

#include "arithmetic.h"

namespace npusim::ascendc {

// What may follow the operands: nothing, a count, scratch space, or scratch space and then a count.
struct Extent {
  Extent(Site site = Site::here()) : site(site) {}

  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
  Extent(T count, Site site = Site::here()) : count(static_cast<int32_t>(count)), is_given(true), site(site) {}

  template <class T>
  Lanes lanes(const char* name, const LocalTensor<T>& dst, const LocalTensor<T>& src) const {
    return by_count(name, is_given ? count : smaller(dst.GetSize(), src.GetSize()), site);
  }

  int64_t count = 0;
  bool is_given = false;
  Site site;
};

using Scratch = LocalTensor<uint8_t>;

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    if (exponent < 0 && magnitude(base) != 1) return 0;
    uint64_t result = 1, factor = base;
    for (auto rest = Unsigned<T>(magnitude(exponent)); rest; rest /= 2) {
      if (rest % 2) result *= factor;
      factor *= factor;
    }
    return static_cast<T>(result);
  }
}

}  // namespace npusim::ascendc

#define NPUSIM_OF_ONE(Name, formula)                                                                         \
  template <class T, bool kReusesSource = false>                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Extent extent = sim::Site::here()) {  \
    sim::map(extent.lanes(#Name, dst, src), [](auto a) { return formula; }, sim::View(dst), sim::View(src)); \
  }                                                                                                          \
  template <class T, bool kReusesSource = false>                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const sim::Scratch&,                       \
            sim::Extent extent = sim::Site::here()) {                                                        \
    Name(dst, src, extent);                                                                                  \
  }

#define NPUSIM_OF_TWO(Name, formula)                                                                                \
  template <class T, bool kReusesSource = false>                                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,                      \
            sim::Extent extent = sim::Site::here()) {                                                               \
    sim::map(                                                                                                       \
        extent.lanes(#Name, dst, src0), [](auto a, auto b) { return formula; }, sim::View(dst), sim::View(src0),    \
        sim::View(src1));                                                                                           \
  }                                                                                                                 \
  template <class T, bool kReusesSource = false>                                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, const sim::Scratch&, \
            sim::Extent extent = sim::Site::here()) {                                                               \
    Name(dst, src0, src1, extent);                                                                                  \
  }

#define NPUSIM_OF_ONE_AND_SCALAR(Name, formula)                                                                \
  template <class T, bool kReusesSource = false>                                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Given<T> scalar,                        \
            sim::Extent extent = sim::Site::here()) {                                                          \
    sim::map(                                                                                                  \
        extent.lanes(#Name, dst, src), [b = sim::Wide<T>(scalar)](auto a) { return formula; }, sim::View(dst), \
        sim::View(src));                                                                                       \
  }                                                                                                            \
  template <class T, bool kReusesSource = false>                                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const sim::Scratch&, sim::Given<T> scalar,   \
            sim::Extent extent = sim::Site::here()) {                                                          \
    Name(dst, src, scalar, extent);                                                                            \
  }

namespace AscendC {

NPUSIM_OF_ONE(Acos, std::acos(a))
NPUSIM_OF_ONE(Acosh, std::acosh(a))
NPUSIM_OF_ONE(Asin, std::asin(a))
NPUSIM_OF_ONE(Asinh, std::asinh(a))
NPUSIM_OF_ONE(Atan, std::atan(a))
NPUSIM_OF_ONE(Atanh, std::atanh(a))
NPUSIM_OF_ONE(Ceil, std::ceil(a))
NPUSIM_OF_ONE(Cos, std::cos(a))
NPUSIM_OF_ONE(Cosh, std::cosh(a))
NPUSIM_OF_ONE(Erf, std::erf(a))
NPUSIM_OF_ONE(Erfc, std::erfc(a))
NPUSIM_OF_ONE(Floor, std::floor(a))
NPUSIM_OF_ONE(Frac, a - std::trunc(a))
NPUSIM_OF_ONE(Lgamma, std::lgamma(a))
NPUSIM_OF_ONE(Log, std::log(a))
NPUSIM_OF_ONE(Log10, std::log10(a))
NPUSIM_OF_ONE(Log2, std::log2(a))
NPUSIM_OF_ONE(Round, std::nearbyint(a))
NPUSIM_OF_ONE(Sigmoid, 1 / (1 + std::exp(-a)))
NPUSIM_OF_ONE(Sign, (a > 0) - (a < 0))
NPUSIM_OF_ONE(Silu, a / (1 + std::exp(-a)))
NPUSIM_OF_ONE(Sin, std::sin(a))
NPUSIM_OF_ONE(Sinh, std::sinh(a))
NPUSIM_OF_ONE(Tan, std::tan(a))
NPUSIM_OF_ONE(Tanh, std::tanh(a))
NPUSIM_OF_ONE(Trunc, std::trunc(a))

NPUSIM_OF_TWO(Fmod, std::fmod(a, b))
NPUSIM_OF_TWO(Hypot, std::hypot(a, b))
NPUSIM_OF_TWO(Power, sim::power(a, b))
NPUSIM_OF_TWO(Xor, (a ^ b))

NPUSIM_OF_ONE_AND_SCALAR(ClampMax, sim::smaller(a, b))
NPUSIM_OF_ONE_AND_SCALAR(ClampMin, sim::larger(a, b))
NPUSIM_OF_ONE_AND_SCALAR(Power, sim::power(a, b))

// Power takes its scalar on either side, and before the scratch space.
template <class T, bool kReusesSource = false>
void Power(const LocalTensor<T>& dst, const LocalTensor<T>& base, sim::Given<T> exponent, const sim::Scratch&,
           sim::Extent extent = sim::Site::here()) {
  Power(dst, base, exponent, extent);
}

template <class T, bool kReusesSource = false>
void Power(const LocalTensor<T>& dst, sim::Given<T> base, const LocalTensor<T>& exponent,
           sim::Extent extent = sim::Site::here()) {
  const auto formula = [a = sim::Wide<T>(base)](auto b) { return sim::power(a, b); };
  sim::map(extent.lanes("Power", dst, exponent), formula, sim::View(dst), sim::View(exponent));
}

template <class T, bool kReusesSource = false>
void Power(const LocalTensor<T>& dst, sim::Given<T> base, const LocalTensor<T>& exponent, const sim::Scratch&,
           sim::Extent extent = sim::Site::here()) {
  Power(dst, base, exponent, extent);
}

}  // namespace AscendC

#undef NPUSIM_OF_ONE
#undef NPUSIM_OF_TWO
#undef NPUSIM_OF_ONE_AND_SCALAR
