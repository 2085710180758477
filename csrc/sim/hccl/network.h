// What the network between the ranks carries.
#pragma once

#include <cstddef>
#include <cstdint>

namespace npusim::hccl {

struct Network {
  bool has_peers = true;              // if not, this process stands for all ranks
  bool carries_operators = true;      // if not, a fused operator that communicates does nothing, and takes no turn
  size_t largest_payload = SIZE_MAX;  // in bytes. The calls are still compared when one is left out
};

// An observer may change it, before the first communicator is made.
inline Network g_network;

inline bool is_left_out(size_t bytes) {
  return bytes > g_network.largest_payload;
}

}  // namespace npusim::hccl
