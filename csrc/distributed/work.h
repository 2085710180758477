#pragma once

#include <torch/csrc/distributed/c10d/Work.hpp>

#include "distributed/communicator.h"
#include "runtime/event.h"

namespace npu {

// Whatever is on a communicator's stream at the moment of construction. As with NCCL, waiting for it orders the current
// stream after it, and blocks the host only for a barrier or when a timeout is given.
//
// Note [A collective holds its tensors]
// Their memory must not be reused while the collective runs. Holding them until the stream that launched it has waited
// for it sees to that, and unlike recordStream() does not depend on timing. Any other end falls back on that call.
class Work final : public c10d::Work {
 public:
  Work(int rank, c10d::OpType type, const std::shared_ptr<Communicator>& communicator, std::vector<at::Tensor> outputs);

  ~Work() override;

  void hold(std::vector<at::Tensor> tensors, c10::Stream launcher);

  bool isCompleted() override { return done_.query(); }
  bool isSuccess() const override { return exception() == nullptr; }
  std::exception_ptr exception() const override;
  std::vector<at::Tensor> result() override { return outputs_; }
  void synchronize() override;
  void blockCurrentStream() override { synchronize(); }
  bool wait(std::chrono::milliseconds timeout) override;
  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override { return future_; }

 private:
  void let_go(std::optional<c10::Stream> waiter);

  const c10::Stream stream_;
  std::optional<c10::Stream> launcher_;
  std::vector<at::Tensor> held_;
  const std::weak_ptr<Communicator> communicator_;
  const c10::DeviceIndex device_;
  const Event done_;
  const std::vector<at::Tensor> outputs_;
  const c10::intrusive_ptr<c10::ivalue::Future> future_;
};

}  // namespace npu
