// Where a communicator's ranks are: see Note [One machine for each run].
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <memory>
#include <vector>

#include "sim/runtime/cards.h"

namespace npusim::hccl {

// Gives every rank's row, in order.
using GatherRows = c10::function_ref<at::Tensor(const at::Tensor&)>;

// The ports that HCCL's variables let this process use on its card. With none, the system would choose a free one.
std::vector<PortRange> ports_from_environment();

// Every rank calls this, and all throw if two are on one card, or if another job has one's port. The port is held for
// as long as the result lives.
std::shared_ptr<void> take_place(int size, int device, const std::vector<PortRange>& ports, GatherRows gather_rows);

}  // namespace npusim::hccl
