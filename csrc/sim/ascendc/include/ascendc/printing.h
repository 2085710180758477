// Printing, to the process's standard output, and assertions.
#pragma once

#include <stdio.h>

#include "tensors.h"

namespace npusim::ascendc {

template <class T>
auto printable(T value) {
  if constexpr (kIsFloat<T>) {
    return static_cast<double>(Wide<T>(value));
  } else {
    return value;
  }
}

template <class T, class Read>
void dump(uint32_t label, uint32_t count, Read read) {
  ::printf("DumpTensor: desc=%u, block=%lld\n[", label, static_cast<long long>(core().registers.block));
  for (uint32_t i = 0; i < count; ++i) {
    const T value = read(i);
    if (i) ::fputs(", ", stdout);
    if constexpr (kIsFloat<T>) {
      ::printf("%g", printable(value));
    } else if constexpr (std::is_unsigned_v<T>) {
      ::printf("%llu", static_cast<unsigned long long>(value));
    } else {
      ::printf("%lld", static_cast<long long>(value));
    }
  }
  ::puts("]");
}

// No source says that a card evaluates an ASSERT.
inline void expect(bool holds, Site site = Site::here()) {
  if (!holds) begin("ASSERT", kScalar, site).warn("an assertion does not hold", "mend the kernel or its arguments.");
}

}  // namespace npusim::ascendc

#ifndef ASSERT
#define NPUSIM_FIRST(first, ...) first
#define ASSERT(...) ::npusim::ascendc::expect(static_cast<bool>(NPUSIM_FIRST(__VA_ARGS__, )))
#define ASCENDC_ASSERT(condition, ...) ASSERT(condition)
#endif

namespace AscendC {

template <class... Values>
int printf(const char* format, Values... values) {
  return ::printf(format, sim::printable(values)..., 0);
}

template <class... Values>
int PRINTF(const char* format, Values... values) {
  return AscendC::printf(format, values...);
}

// Looking at unwritten elements is no finding.
template <class T>
void DumpTensor(const LocalTensor<T>& tensor, uint32_t label, uint32_t count, sim::Site site = sim::Site::here()) {
  sim::Core& core = sim::begin("DumpTensor", sim::kScalar, site);
  core.will_load(tensor.place.address, count * sizeof(T));
  const char* data = core.registers.memory + tensor.place.address;
  sim::dump<T>(label, count, [&](uint32_t i) { return sim::read_struct<T>(data + i * sizeof(T)); });
}

template <class T>
void DumpTensor(const GlobalTensor<T>& tensor, uint32_t label, uint32_t count, sim::Site site = sim::Site::here()) {
  sim::dump<T>(label, count, [&](uint32_t i) { return tensor.GetValue(i, site); });
}

inline void Trap(sim::Site site = sim::Site::here()) {
  sim::begin("Trap", sim::kScalar, site).refuse("a kernel stopped itself", "see why it reached this call.");
}

}  // namespace AscendC
