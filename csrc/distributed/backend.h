// The c10d backend named "hccl".
#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>

#pragma GCC visibility push(default)
namespace npu {

c10::intrusive_ptr<c10d::Backend> create_hccl_backend(c10::intrusive_ptr<c10d::Store> store, int rank, int size,
                                                      std::chrono::milliseconds timeout);

std::string hccl_communicator_name(const c10::intrusive_ptr<c10d::Backend>& backend);

}  // namespace npu
#pragma GCC visibility pop
