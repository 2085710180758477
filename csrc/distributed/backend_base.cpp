#include "distributed/backend_base.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/record_function.h>
#include <c10/core/StreamGuard.h>
#include <c10/util/ScopeExit.h>

#include "distributed/work.h"
#include "ops/devices.h"
#include "runtime/allocator.h"
#include "runtime/determinism.h"
#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/stream.h"

namespace npu {
namespace {

// Forms that differ only in how a rank holds its tensors may be mixed, so they share a name.
std::string_view call_name(c10d::OpType type) {
  using enum c10d::OpType;
  // clang-format off
  switch (type) {
    case ALLREDUCE: case ALLREDUCE_COALESCED: return "all_reduce";
    case ALLGATHER: case ALLGATHER_COALESCED: case _ALLGATHER_BASE: return "all_gather";
    case REDUCE_SCATTER: case _REDUCE_SCATTER_BASE: return "reduce_scatter";
    case ALLTOALL: case ALLTOALL_BASE: return "all_to_all";
    case BARRIER: return "barrier";
    case BROADCAST: return "broadcast";
    case REDUCE: return "reduce";
    case SCATTER: return "scatter";
    default: return {};
  }
  // clang-format on
}

}  // namespace

BackendBase::BackendBase(c10::intrusive_ptr<c10d::Store> store, int rank, int size, std::chrono::milliseconds timeout)
    : c10d::Backend(rank, size), store_(std::move(store)), options_(c10::make_intrusive<Options>("hccl", timeout)) {}

BackendBase::~BackendBase() {
  for (const auto& [peer, communicator] : communicators_) {
    if (communicator) Communicator::drop_if_settled(communicator);
  }
}

// Were a second device allowed, this rank would wait to set up a communicator that its peers have no reason to join.
std::shared_ptr<Communicator> BackendBase::communicator(int peer, c10::Device device) {
  std::lock_guard lock(mutex_);
  if (!device_) device_ = bound_device_id_.value_or(device);
  TORCH_CHECK_VALUE(*device_ == device, "this process group works on ", *device_, ", but got a tensor on ", device,
                    ". Call torch.npu.set_device() before anything else, and keep to that device");
  std::shared_ptr<Communicator>& slot = communicators_[peer];
  if (slot) return slot;
  const bool all = peer == kEveryone;
  const std::string key = all ? "hccl" : c10::str("hccl/", std::min(rank_, peer), "-", std::max(rank_, peer));
  slot = std::make_shared<Communicator>(*store_, key, all ? rank_ : rank_ > peer, all ? size_ : 2, device.index(),
                                        options_->timeout);
  Communicator::keep_until_exit(slot);
  drop_memory_budget(device.index());
  return slot;
}

void BackendBase::eagerConnectSingleDevice(at::Device device) {
  communicator(kEveryone, device);
}

std::string BackendBase::communicator_name() {
  char name[128] = {};
  NPU_CALL(HcclGetCommName, communicator(kEveryone, device_.value_or(c10::Device(kNPU, current_device())))->handle(),
           name);
  return name;
}

BackendBase::WorkPtr BackendBase::run(c10d::OpType type, int peer, const Tensors& outputs, const Tensors& inputs,
                                      c10::function_ref<void(hccl::Group)> body) {
  Tensors all = outputs;
  all.insert(all.end(), inputs.begin(), inputs.end());
  TORCH_CHECK_VALUE(!all.empty(), "a collective needs a tensor");
  const std::string name = c10d::opTypeToString(type);
  for (const at::Tensor& tensor : all) {
    TORCH_CHECK_VALUE(tensor.is_privateuseone() && tensor.layout() == at::kStrided, "hccl needs dense npu tensors");
    if (tensor.device() != all[0].device()) throw_mixed_devices(all[0].device(), tensor.device(), name);
  }
  try {
    std::lock_guard lock(mutex_);
    const auto comm = communicator(peer, all[0].device());
    const c10::Stream launcher = current_stream(all[0].device().index());
    wait_for_stream(comm->stream(), launcher);
    auto if_it_fails = c10::make_scope_exit([&] {
      for (const at::Tensor& tensor : all) allocator().recordStream(tensor.storage().data_ptr(), comm->stream());
    });
    {
      const c10::StreamGuard stream(comm->stream());
      const at::AutoDispatchBelowADInplaceOrView no_autograd;
      pass_on_determinism_to_hccl();
      body(peer == kEveryone ? hccl::Group{comm->handle(), rank_, size_, call_name(type)}
                             : hccl::Group{comm->handle(), rank_ > peer, 2});
    }
    ++calls_;
    const auto work = c10::make_intrusive<Work>(rank_, type, comm, outputs);
    if_it_fails.release();
    work->hold(std::move(all), launcher);
    return work;
  } catch (const c10::ValueError&) {
    throw;
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::Error& error) {
    C10_THROW_ERROR(DistBackendError, c10::str(name, ": ", error.what_without_backtrace()));
  }
}

BackendBase::WorkPtr BackendBase::collective(c10d::OpType type, const Tensors& outputs, const Tensors& inputs,
                                             c10::function_ref<void(hccl::Group)> body) {
  return run(type, kEveryone, outputs, inputs, body);
}

BackendBase::WorkPtr BackendBase::transfer(const hccl::Transfer& one) {
  TORCH_CHECK_VALUE(one.peer >= 0 && one.peer < size_, "there is no rank ", one.peer, " in a group of ", size_);
  if (batch_) {
    batch_->push_back(one);
    return nullptr;
  }
  TORCH_CHECK_VALUE(one.peer != rank_, "a rank can send to itself only within batch_isend_irecv");
  return run(one.sends ? c10d::OpType::SEND : c10d::OpType::RECV, one.peer, {one.tensor}, {},
             [&](hccl::Group pair) { hccl::transfer(pair, {one.tensor, 1 - pair.rank, one.sends}); });
}

// Collectives in the batch are on the stream already, so one Work at its end stands for them too.
BackendBase::WorkPtr BackendBase::endCoalescing() {
  TORCH_CHECK(batch_, "endCoalescing was called without startCoalescing");
  const std::vector<hccl::Transfer> batch = *std::exchange(batch_, std::nullopt);
  Tensors tensors;
  for (const hccl::Transfer& one : batch) tensors.push_back(one.tensor);
  if (!batch.empty()) {
    return collective(c10d::OpType::COALESCED, tensors, {},
                      [&](hccl::Group group) { hccl::transfer_batch(group, batch); });
  }
  std::lock_guard lock(mutex_);
  const auto group = communicators_.find(kEveryone);
  if (group == communicators_.end() || !group->second) return nullptr;
  return c10::make_intrusive<Work>(rank_, c10d::OpType::COALESCED, group->second, tensors);
}

c10::Device BackendBase::barrier_device(const c10d::BarrierOptions& options) {
  std::lock_guard lock(mutex_);
  if (device_) return *device_;
  if (bound_device_id_) return *bound_device_id_;
  if (!options.device_ids.empty()) return {kNPU, resolve(static_cast<c10::DeviceIndex>(options.device_ids[0]))};
  // A rank that has neither chosen nor used a device is most likely to go on to the one of its own number.
  const c10::DeviceIndex current = resolve(-1);
  return {kNPU, current != 0 || is_used(0) ? current : static_cast<c10::DeviceIndex>(rank_ % device_count())};
}

void BackendBase::close(bool wait) {
  std::lock_guard lock(mutex_);
  std::string failure;
  for (const auto& [peer, communicator] : communicators_) {
    try {
      if (communicator && is_running()) communicator->close(wait && failure.empty());
    } catch (const c10::Error& error) {
      failure = error.what_without_backtrace();
    }
  }
  TORCH_CHECK_WITH(DistBackendError, failure.empty(), failure);
}

}  // namespace npu
