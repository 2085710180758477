// An HcclComm, and the stream on which its work runs.
#pragma once

#include <c10/core/Stream.h>

#include <torch/csrc/distributed/c10d/Store.hpp>

#include "ascend/hccl.h"

namespace npu {

class Communicator {
 public:
  // Blocks until all `size` ranks have arrived. Rank 0 leaves the root info in the store under `key`.
  Communicator(c10d::Store& store, const std::string& key, int rank, int size, c10::DeviceIndex device,
               std::chrono::milliseconds timeout);
  Communicator(const Communicator&) = delete;

  // A communicator outlives its group if it has unfinished work, or a failure, for the process's exit to deal with.
  static void keep_until_exit(std::shared_ptr<Communicator> communicator);
  static void drop_if_settled(const std::shared_ptr<Communicator>& communicator) noexcept;

  // Throws once the communicator is closed.
  HcclComm handle() const;
  c10::Stream stream() const { return stream_; }

  // The runtime's account of a failure, or an empty string if there has been none.
  std::string failure() const;

  // Waits for unfinished work, unless told not to, and throws if any failed that nobody has heard of.
  void close(bool wait);

 private:
  std::atomic<HcclComm> handle_{nullptr};
  c10::Stream stream_;
};

}  // namespace npu
