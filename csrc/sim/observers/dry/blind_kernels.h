// Work that may reach memory through a pointer that is none of its arguments, as one from a table of addresses.
#pragma once

#include "sim/observers/dry/unknown.h"
#include "sim/runtime/work.h"

namespace npusim::dry {

struct Blindness {
  bool loads = false;
  bool stores = false;
};

// What Python has read in the source of a Triton kernel.
Blindness declared_blindness(const Work& work);

// Whether it is the program's own code, and a small operand holds an address of the device's.
bool is_given_addresses(const Work& work, Unknowns& unknowns);

}  // namespace npusim::dry
