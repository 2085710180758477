// Where a communicator's ranks are: see Note [One machine for each run].
#pragma once

#include <memory>
#include <vector>

#include "sim/runtime/cards.h"

namespace npusim::hccl {

class Communicator;

// The ports that HCCL's variables let this process use on its card. With none, the system would choose a free one.
std::vector<PortRange> ports_from_environment();

// Every rank calls this, and all throw if two are on one card, or if another job has one's port. The port is held for
// as long as the result lives.
std::shared_ptr<void> take_place(Communicator& comm, int device, const std::vector<PortRange>& ports);

}  // namespace npusim::hccl
