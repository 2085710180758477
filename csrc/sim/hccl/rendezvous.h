// How ranks find each other. The root info holds the address of a store on the rank that made it.
//
// Note [Python builds the transport]
// The bytes move over Gloo, which is inside libtorch but whose headers are not in the wheel. So Python constructs the
// ProcessGroupGloo, once for each communicator. From then on it is driven as a c10d::Backend, without the GIL.
#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "ascend/hccl.h"

namespace npusim::hccl {

struct Transport {
  c10::intrusive_ptr<c10d::Backend> gloo;
  c10::intrusive_ptr<c10d::Store> server;  // on the rank that made the root info
  std::chrono::milliseconds timeout;
};

HcclRootInfo create_root_info();

// Returns once every rank has called it.
Transport connect(const HcclRootInfo& info, uint32_t rank, uint32_t ranks);

}  // namespace npusim::hccl
