// Operators on whole tensors. Assigning the result writes the tensor on the left.
#pragma once

#include "arithmetic.h"
#include "masks.h"

namespace npusim::ascendc {

template <class T, void (*kCall)(const LocalTensor<T>&, const LocalTensor<T>&, const LocalTensor<T>&, int32_t, Site)>
void assign_values(Local result, Local a, Local b, Site site) {
  const uint32_t bytes = smaller(result.bytes, smaller(a.bytes, b.bytes));
  kCall(LocalTensor<T>(result), LocalTensor<T>(a), LocalTensor<T>(b), bytes / sizeof(T), site);
}

template <class T, CMPMODE kMode>
void assign_bits(Local result, Local a, Local b, Site site) {
  const uint32_t count = smaller<uint32_t>(result.bytes * 8, smaller(a.bytes, b.bytes) / sizeof(T));
  AscendC::Compare(LocalTensor<uint8_t>(result), LocalTensor<T>(a), LocalTensor<T>(b), kMode, count, site);
}

}  // namespace npusim::ascendc

#define NPUSIM_OPERATOR(symbol, assign, what)                                         \
  template <class T>                                                                  \
  sim::Expression operator symbol(const LocalTensor<T>& a, const LocalTensor<T>& b) { \
    return {sim::assign<T, what>, a.place, b.place};                                  \
  }

namespace AscendC {

NPUSIM_OPERATOR(+, assign_values, Add<T>)
NPUSIM_OPERATOR(-, assign_values, Sub<T>)
NPUSIM_OPERATOR(*, assign_values, Mul<T>)
NPUSIM_OPERATOR(/, assign_values, Div<T>)
NPUSIM_OPERATOR(&, assign_values, And<T>)
NPUSIM_OPERATOR(|, assign_values, Or<T>)
NPUSIM_OPERATOR(<, assign_bits, CMPMODE::LT)
NPUSIM_OPERATOR(>, assign_bits, CMPMODE::GT)
NPUSIM_OPERATOR(==, assign_bits, CMPMODE::EQ)
NPUSIM_OPERATOR(<=, assign_bits, CMPMODE::LE)
NPUSIM_OPERATOR(>=, assign_bits, CMPMODE::GE)
NPUSIM_OPERATOR(!=, assign_bits, CMPMODE::NE)

}  // namespace AscendC

#undef NPUSIM_OPERATOR
