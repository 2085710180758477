#include "kernel_operator.h"
#include "range.h"

#define FILL(Type)                                                               \
  extern "C" __global__ __aicore__ void fill_##Type(GM_ADDR x, Range range) {    \
    for (int i = range.first; i < range.last; ++i) ((__gm__ Type*)x)[i] = VALUE; \
  }

FILL(float)
