// The part of the hccl backend that is not about any one collective: communicators, streams, coalescing and shutdown.
#pragma once

#include <c10/util/FunctionRef.h>

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "distributed/collectives.h"
#include "distributed/communicator.h"

namespace npu {

class BackendBase : public c10d::Backend {
 public:
  using Tensors = std::vector<at::Tensor>;
  using WorkPtr = c10::intrusive_ptr<c10d::Work>;

  BackendBase(c10::intrusive_ptr<c10d::Store> store, int rank, int size, std::chrono::milliseconds timeout);
  ~BackendBase() override;

  const std::string getBackendName() const override { return "hccl"; }
  c10::intrusive_ptr<Options> getBackendOptions() override { return options_; }
  void setTimeout(std::chrono::milliseconds timeout) override { options_->timeout = timeout; }
  void setSequenceNumberForGroup() override {}
  uint64_t getSequenceNumberForGroup() override { return calls_; }
  void eagerConnectSingleDevice(at::Device device) override;

  // By which a fused operator finds the group. The first call blocks until every rank has made one.
  std::string communicator_name();

  bool supportsCoalescing() const override { return true; }
  void startCoalescing() override { batch_.emplace(); }
  WorkPtr endCoalescing() override;

  void shutdown() override { close(/*wait=*/true); }
  void abort() override { close(/*wait=*/false); }

 protected:
  // Runs `body` on the group's stream, after what is on the current stream. The tensors' memory is not reused until it
  // has finished. The first call blocks until every rank has made one.
  WorkPtr collective(c10d::OpType type, const Tensors& outputs, const Tensors& inputs,
                     c10::function_ref<void(hccl::Group)> body);

  // As with NCCL, a lone transfer uses a communicator of its two ranks, so that it needs nothing of the others.
  WorkPtr transfer(const hccl::Transfer& one);

  c10::Device barrier_device(const c10d::BarrierOptions& options);

 private:
  static constexpr int kEveryone = -1;

  std::shared_ptr<Communicator> communicator(int peer, c10::Device device);
  WorkPtr run(c10d::OpType type, int peer, const Tensors& outputs, const Tensors& inputs,
              c10::function_ref<void(hccl::Group)> body);
  void close(bool wait);

  const c10::intrusive_ptr<c10d::Store> store_;
  const c10::intrusive_ptr<Options> options_;
  std::recursive_mutex mutex_;
  std::optional<c10::Device> device_;
  std::map<int, std::shared_ptr<Communicator>> communicators_;  // by peer
  std::optional<std::vector<hccl::Transfer>> batch_;
  std::atomic<uint64_t> calls_{0};
};

}  // namespace npu
