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
  ~Communicator();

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
