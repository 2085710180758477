#include "distributed/work.h"

#include <c10/core/StreamGuard.h>

#include <thread>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "runtime/allocator.h"
#include "runtime/interrupt.h"
#include "runtime/lifetime.h"
#include "runtime/stream.h"

namespace npu {

Work::Work(int rank, c10d::OpType type, const std::shared_ptr<Communicator>& communicator,
           std::vector<at::Tensor> outputs)
    : c10d::Work(rank, type),
      stream_(communicator->stream()),
      communicator_(communicator),
      device_(communicator->stream().device_index()),
      done_(Event::recorded_on(communicator->stream())),
      outputs_(std::move(outputs)),
      future_(c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors(),
                                                       std::vector{communicator->stream().device()})) {
  // A future on a device is complete as soon as it has an event, which it records on the current stream.
  const c10::StreamGuard guard(communicator->stream());
  future_->markCompleted(outputs_);
}

Work::~Work() {
  if (is_running()) let_go(std::nullopt);
}

void Work::hold(std::vector<at::Tensor> tensors, c10::Stream launcher) {
  held_ = std::move(tensors);
  launcher_ = launcher;
}

void Work::let_go(std::optional<c10::Stream> waiter) {
  std::unique_lock lock(mutex_);
  const std::vector<at::Tensor> tensors = std::exchange(held_, {});
  lock.unlock();
  if (waiter == launcher_) return;
  for (const at::Tensor& tensor : tensors) allocator().recordStream(tensor.storage().data_ptr(), stream_);
}

std::exception_ptr Work::exception() const {
  const auto communicator = communicator_.lock();
  const std::string failure = communicator ? communicator->failure() : "";
  if (failure.empty()) return nullptr;
  return std::make_exception_ptr(c10::DistBackendError({__func__, __FILE__, __LINE__}, failure));
}

void Work::synchronize() {
  done_.block(current_stream(device_));
  let_go(current_stream(device_));
  if (c10d::allow_inflight_collective_as_graph_input()) {
    c10d::unregister_work(c10::intrusive_ptr<Work>::unsafe_reclaim_from_nonowning(this));
  }
}

bool Work::wait(std::chrono::milliseconds timeout) {
  synchronize();
  if (timeout != kNoTimeout) {
    for (const auto deadline = std::chrono::steady_clock::now() + timeout; !done_.query(); check_interrupt()) {
      TORCH_CHECK_WITH(DistBackendError, std::chrono::steady_clock::now() < deadline, c10d::opTypeToString(opType_),
                       " did not finish within ", timeout.count(), " ms");
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  if (timeout == kNoTimeout && opType_ != c10d::OpType::BARRIER) return true;
  try {
    npu::synchronize(current_stream(device_));
  } catch (const c10::Error& error) {
    C10_THROW_ERROR(DistBackendError, c10::str(c10d::opTypeToString(opType_), ": ", error.what_without_backtrace()));
  }
  return true;
}

}  // namespace npu
