// Note [One machine for each run]
// The processes of a run share its cards. Whoever starts the run holds a file with no name, and NPU_SIM_MACHINE says
// where. Each process takes a seat in it, where it shows what it holds on each card. A seat counts only while it is
// locked, so a process that is killed gives everything back. npu_tools/_toolkit/machine.py is the other side. Outside a
// run, a process has the cards to itself.
//
// A card is a device as the machine numbers it, whichever are visible.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace npusim {

// 0 outside a run.
uint64_t machine_id();

int card_of(int device);

// Throws if the card has too little free, and says who holds what.
void take_memory(int device, size_t bytes);
void give_memory_back(int device, size_t bytes);
size_t free_memory(int device);

// A port of a card, which one process at a time may hold. It is given up with the last copy of `hold`.
struct PortClaim {
  std::shared_ptr<void> hold;  // null if others hold all that were asked for
  int holder = 0;              // then a process that holds one of them, if that is known
};

struct PortRange {
  uint32_t first, last;  // below 1 << 20
};

// Takes the first that is free, unless this process holds one on that card already.
PortClaim claim_port(int device, std::span<const PortRange> ranges);

// "process 4711 (python)"
std::string describe_process(int process);

bool is_alive(int process);

}  // namespace npusim
