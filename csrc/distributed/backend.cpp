// c10d's collectives: checks their arguments, and expresses each in HCCL's.
#include "distributed/backend.h"

#include <ATen/ATen.h>

#include "distributed/backend_base.h"

namespace npu {
namespace {

using c10d::OpType;
using hccl::Group;
using Tensors = BackendBase::Tensors;

template <class Item>
const Item& only(const std::vector<Item>& items) {
  TORCH_CHECK_VALUE(items.size() == 1, "hccl takes one tensor for each process, but got ", items.size());
  return items[0];
}

void expect_same_dtype(const Tensors& tensors, const at::Tensor& model) {
  for (const at::Tensor& tensor : tensors) {
    TORCH_CHECK_TYPE(tensor.dtype() == model.dtype(), "all tensors must have the same dtype, but got ", tensor.dtype(),
                     " and ", model.dtype());
  }
}

std::vector<int64_t> counts_of(const Tensors& tensors) {
  std::vector<int64_t> counts;
  for (const at::Tensor& tensor : tensors) counts.push_back(tensor.numel());
  return counts;
}

bool are_even(const Tensors& tensors) {
  return std::ranges::all_of(tensors, [&](const at::Tensor& tensor) { return tensor.numel() == tensors[0].numel(); });
}

at::Tensor room_for(const Tensors& tensors, const at::Tensor& model) {
  return at::empty({c10::sum_integers(counts_of(tensors))}, model.options());
}

class HcclBackend final : public BackendBase {
 public:
  using BackendBase::BackendBase;

  WorkPtr broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override {
    const int root = checked_root(options.rootRank);
    return collective(OpType::BROADCAST, {only(tensors)}, {}, [&](Group g) { hccl::broadcast(g, tensors[0], root); });
  }

  WorkPtr allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    hccl::check_all_reducible(only(tensors), options.reduceOp);
    return collective(OpType::ALLREDUCE, tensors, {},
                      [&](Group g) { hccl::all_reduce(g, tensors[0], options.reduceOp); });
  }

  WorkPtr allreduce_coalesced(Tensors& tensors, const c10d::AllreduceCoalescedOptions& options) override {
    for (const at::Tensor& tensor : tensors) hccl::check_all_reducible(tensor, options.reduceOp);
    return collective(OpType::ALLREDUCE_COALESCED, tensors, {}, [&](Group g) {
      for (const at::Tensor& tensor : tensors) hccl::all_reduce(g, tensor, options.reduceOp);
    });
  }

  WorkPtr reduce(Tensors& tensors, const c10d::ReduceOptions& options) override {
    hccl::check_reducible(only(tensors), options.reduceOp);
    const int root = checked_root(options.rootRank);
    return collective(OpType::REDUCE, tensors, {},
                      [&](Group g) { hccl::reduce(g, tensors[0], options.reduceOp, root); });
  }

  WorkPtr allgather(std::vector<Tensors>& outputs, Tensors& inputs, const c10d::AllgatherOptions&) override {
    expect_one_each(only(outputs), only(inputs));
    return collective(OpType::ALLGATHER, outputs[0], inputs, [&](Group g) { gather_list(g, outputs[0], inputs[0]); });
  }

  // `outputs` has a list for each rank, with a tensor for each input.
  WorkPtr allgather_coalesced(std::vector<Tensors>& outputs, Tensors& inputs, const c10d::AllgatherOptions&) override {
    std::vector<Tensors> by_input(inputs.size());
    Tensors all;
    for (const Tensors& list : outputs) {
      TORCH_CHECK_VALUE(list.size() == inputs.size(), "each output list needs a tensor for each input");
      for (size_t i = 0; i < list.size(); ++i) by_input[i].push_back(all.emplace_back(list[i]));
    }
    for (size_t i = 0; i < inputs.size(); ++i) expect_one_each(by_input[i], inputs[i]);
    return collective(OpType::ALLGATHER_COALESCED, all, inputs, [&](Group g) {
      for (size_t i = 0; i < inputs.size(); ++i) gather_list(g, by_input[i], inputs[i]);
    });
  }

  WorkPtr _allgather_base(at::Tensor& output, at::Tensor& input, const c10d::AllgatherOptions& options) override {
    Tensors outputs{output}, inputs{input};
    return allgather_into_tensor_coalesced(outputs, inputs, options);
  }

  WorkPtr allgather_into_tensor_coalesced(Tensors& outputs, Tensors& inputs, const c10d::AllgatherOptions&) override {
    expect_wholes_and_parts(outputs, inputs);
    return collective(OpType::_ALLGATHER_BASE, outputs, inputs, [&](Group g) {
      for (size_t i = 0; i < inputs.size(); ++i) hccl::all_gather(g, outputs[i], inputs[i]);
    });
  }

  // HCCL has no gather, so every rank receives, and all but the root discard.
  WorkPtr gather(std::vector<Tensors>& outputs, Tensors& inputs, const c10d::GatherOptions& options) override {
    const Tensors targets = roots_list(outputs, only(inputs), options.rootRank);
    return collective(OpType::GATHER, targets, inputs, [&](Group g) {
      const std::string call = "gather to rank " + std::to_string(options.rootRank);
      g.call = call;
      const at::Tensor flat = at::empty({size_ * inputs[0].numel()}, inputs[0].options());
      hccl::all_gather(g, flat, inputs[0]);
      hccl::unflatten(targets, flat);
    });
  }

  WorkPtr scatter(Tensors& outputs, std::vector<Tensors>& inputs, const c10d::ScatterOptions& options) override {
    const Tensors sources = roots_list(inputs, only(outputs), options.rootRank);
    return collective(OpType::SCATTER, outputs, sources, [&](Group g) {
      hccl::scatter(g, outputs[0], sources.empty() ? at::Tensor() : hccl::flatten(sources),
                    checked_root(options.rootRank));
    });
  }

  WorkPtr reduce_scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                         const c10d::ReduceScatterOptions& options) override {
    const Tensors& parts = only(inputs);
    expect_one_each(parts, only(outputs));
    hccl::check_reducible(outputs[0], options.reduceOp);
    return collective(OpType::REDUCE_SCATTER, outputs, parts, [&](Group g) {
      if (are_even(parts)) return hccl::reduce_scatter(g, outputs[0], hccl::flatten(parts), options.reduceOp);
      hccl::unflatten(outputs, parts[rank_].reshape({-1}));
      for (int r = 0; r < size_; ++r) hccl::reduce(g, r == rank_ ? outputs[0] : parts[r], options.reduceOp, r);
    });
  }

  WorkPtr _reduce_scatter_base(at::Tensor& output, at::Tensor& input,
                               const c10d::ReduceScatterOptions& options) override {
    Tensors outputs{output}, inputs{input};
    return reduce_scatter_tensor_coalesced(outputs, inputs, options);
  }

  WorkPtr reduce_scatter_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                          const c10d::ReduceScatterOptions& options) override {
    expect_wholes_and_parts(inputs, outputs);
    for (const at::Tensor& input : inputs) hccl::check_reducible(input, options.reduceOp);
    return collective(OpType::_REDUCE_SCATTER_BASE, outputs, inputs, [&](Group g) {
      for (size_t i = 0; i < inputs.size(); ++i) hccl::reduce_scatter(g, outputs[i], inputs[i], options.reduceOp);
    });
  }

  WorkPtr alltoall_base(at::Tensor& output, at::Tensor& input, std::vector<int64_t>& output_splits,
                        std::vector<int64_t>& input_splits, const c10d::AllToAllOptions&) override {
    expect_same_dtype({output}, input);
    const auto out_counts = split_counts(output, output_splits), in_counts = split_counts(input, input_splits);
    return collective(OpType::ALLTOALL_BASE, {output}, {input},
                      [&](Group g) { hccl::all_to_all(g, output, input, out_counts, in_counts); });
  }

  WorkPtr alltoall(Tensors& outputs, Tensors& inputs, const c10d::AllToAllOptions&) override {
    TORCH_CHECK_VALUE(std::ssize(inputs) == size_, "expected a list of ", size_, " tensors, but got ", inputs.size());
    expect_one_each(outputs, inputs[rank_]);
    expect_same_dtype(inputs, inputs[0]);
    return collective(OpType::ALLTOALL, outputs, inputs, [&](Group g) {
      const at::Tensor flat = room_for(outputs, inputs[0]);
      hccl::all_to_all(g, flat, hccl::flatten(inputs), counts_of(outputs), counts_of(inputs));
      hccl::unflatten(outputs, flat);
    });
  }

  // As with NCCL, transfers match by order and tags are not used.
  WorkPtr send(Tensors& tensors, int peer, int) override { return transfer({only(tensors), peer, true}); }
  WorkPtr recv(Tensors& tensors, int peer, int) override { return transfer({only(tensors), peer, false}); }

  // An all-reduce, as in torch_npu.
  WorkPtr barrier(const c10d::BarrierOptions& options) override {
    const at::Tensor token = at::ones({1}, at::TensorOptions(barrier_device(options)).dtype(at::kFloat));
    return collective(OpType::BARRIER, {}, {token}, [&](Group g) { hccl::all_reduce(g, token, c10d::ReduceOp::SUM); });
  }

 private:
  int checked_root(int64_t root) const {
    TORCH_CHECK_VALUE(root >= 0 && root < size_, "there is no rank ", root, " in a group of ", size_);
    return static_cast<int>(root);
  }

  void expect_one_each(const Tensors& list, const at::Tensor& mine) const {
    TORCH_CHECK_VALUE(std::ssize(list) == size_, "expected a list of ", size_, " tensors, but got ", list.size());
    TORCH_CHECK_VALUE(list[rank_].numel() == mine.numel(), "this rank's tensor has ", mine.numel(),
                      " elements, but its place in the list has ", list[rank_].numel());
    expect_same_dtype(list, mine);
  }

  void expect_wholes_and_parts(const Tensors& wholes, const Tensors& parts) const {
    TORCH_CHECK_VALUE(wholes.size() == parts.size(), "there must be as many outputs as inputs");
    for (size_t i = 0; i < parts.size(); ++i) {
      expect_same_dtype({wholes[i]}, parts[i]);
      TORCH_CHECK_VALUE(wholes[i].numel() == size_ * parts[i].numel(), "a tensor of ", wholes[i].numel(),
                        " elements is not ", size_, " ranks' parts of ", parts[i].numel());
    }
  }

  // The list of a gather or scatter, which only the root has.
  Tensors roots_list(const std::vector<Tensors>& lists, const at::Tensor& mine, int64_t root) const {
    if (checked_root(root) != rank_) return {};
    expect_one_each(only(lists), mine);
    TORCH_CHECK_VALUE(are_even(lists[0]), "all tensors in the list must have the same size");
    return lists[0];
  }

  std::vector<int64_t> split_counts(const at::Tensor& tensor, std::vector<int64_t> rows) const {
    TORCH_CHECK_VALUE(tensor.dim() > 0, "all-to-all splits dimension 0, which a 0-dim tensor lacks");
    if (rows.empty()) rows.assign(size_, tensor.size(0) / size_);
    TORCH_CHECK_VALUE(
        std::ssize(rows) == size_ && std::ranges::min(rows) >= 0 && c10::sum_integers(rows) == tensor.size(0),
        "the splits ", c10::IntArrayRef(rows), " do not divide ", tensor.size(0), " rows among ", size_, " ranks");
    for (int64_t& count : rows) count *= c10::multiply_integers(tensor.sizes().slice(1));
    return rows;
  }

  static void gather_list(Group g, const Tensors& outputs, const at::Tensor& input) {
    if (are_even(outputs)) {
      const at::Tensor flat = room_for(outputs, input);
      hccl::all_gather(g, flat, input);
      return hccl::unflatten(outputs, flat);
    }
    hccl::unflatten(outputs[g.rank], input.reshape({-1}));
    for (int r = 0; r < g.size; ++r) hccl::broadcast(g, outputs[r], r);
  }
};

}  // namespace

std::string hccl_communicator_name(const c10::intrusive_ptr<c10d::Backend>& backend) {
  auto* ours = dynamic_cast<BackendBase*>(backend.get());
  TORCH_CHECK_VALUE(ours, "only an hccl group has a communicator's name");
  return ours->communicator_name();
}

c10::intrusive_ptr<c10d::Backend> create_hccl_backend(c10::intrusive_ptr<c10d::Store> store, int rank, int size,
                                                      std::chrono::milliseconds timeout) {
  return c10::make_intrusive<HcclBackend>(std::move(store), rank, size, timeout);
}

}  // namespace npu
