// What the kernel says of the host's memory.
#pragma once

#include <cstddef>

namespace npusim::host_memory {

struct Room {
  size_t available;  // in bytes, with the caches that the kernel would give up
  size_t total;
};

// That of the machine, or of the control group above this process that has least.
Room room();

// How much more of the host's memory it would take to write all these.
size_t untouched_bytes(const char* bytes, size_t size);

// The memory has to be private and anonymous.
void zero_without_touching(char* bytes, size_t size);

}  // namespace npusim::host_memory
