// One load, store or atomic operation of a group of programs, cut into runs of evenly spaced elements.
#pragma once

#include <span>
#include <vector>

#include "ascend/npusim.h"

namespace npusim::triton {

// The arrays that npusimAccessFromKernel takes.
struct Lanes {
  const int64_t* rows;
  const void* columns;
  const char *mask, *values, *expected;
  char* results;
};

struct Run {
  int64_t address;  // of the first element
  int64_t step;     // in bytes. It may be 0 or negative
  int64_t count;
  int64_t lane;     // of the first element, among those of the whole access
  int64_t program;  // its index along the first dimension
  char* host = nullptr;
};

// The lanes that the mask lets through, in order. Their addresses still have their tags.
void find_runs(const npusimAccess& access, std::span<const npusimDimension> dimensions, const Lanes& lanes,
               std::vector<Run>& runs);

// Between a run and values that lie side by side.
void gather(const Run& run, int64_t itemsize, char* values);
void scatter(const Run& run, int64_t itemsize, const char* values);

// An atomic operation, lane after lane.
void update(const Run& run, const npusimAccess& access, const Lanes& lanes);

// Calls `visit(address, size)` for each stretch of adjacent bytes.
template <class Visit>
void for_each_stretch(const Run& run, int64_t itemsize, Visit&& visit) {
  if (run.step == itemsize) {
    visit(run.address, run.count * itemsize);
    return;
  }
  for (int64_t i = 0; i < run.count; ++i) visit(run.address + i * run.step, itemsize);
}

}  // namespace npusim::triton
