// The collectives, each as a header and what to do once the headers agree.
#include "sim/aclnn/descriptors.h"
#include "sim/chips/refusals.h"
#include "sim/hccl/communicator.h"

namespace npusim::hccl {
namespace {

Header reduction(Kind kind, HcclDataType dtype, uint64_t count, HcclReduceOp op, int64_t root = Header::kNone) {
  const at::ScalarType type = scalar_type(dtype);
  SIM_CHECK(c10::isSignedType(type) && type != at::kDouble, HCCL_E_NOT_SUPPORT, dtype_name(type),
            " cannot be reduced; ", "the dtypes accepted are int8, int16, int32, int64, float16, bfloat16 and float32");
  SIM_CHECK(op >= HCCL_REDUCE_SUM && op <= HCCL_REDUCE_MIN, HCCL_E_PARA, "there is no reduction ",
            static_cast<int>(op));
  const Header header{kind, dtype, static_cast<int64_t>(count), op, root};
  chips::check_call(header.name(),
                    {{"dtype", chips::text(dtype_name(type))}, {"reduction", chips::text(header.reduction())}});
  return header;
}

Header movement(Kind kind, HcclDataType dtype, uint64_t count, int64_t root = Header::kNone) {
  return {kind, dtype, static_cast<int64_t>(count), Header::kNone, root};
}

// Reduces `values` in place, if Gloo has their dtype. It lacks int16.
at::Tensor all_reduce(Communicator& comm, const at::Tensor& values, HcclReduceOp op) {
  using Op = c10d::ReduceOp;
  constexpr Op::RedOpType kOps[] = {Op::SUM, Op::PRODUCT, Op::MAX, Op::MIN};
  std::vector tensors{values.scalar_type() == at::kShort ? values.to(at::kInt) : values};
  c10d::AllreduceOptions options;
  options.reduceOp = kOps[op];
  comm.finish(comm.gloo().allreduce(tensors, options));
  return tensors[0];
}

// How one side of an all-to-all is cut up.
struct Pieces {
  Pieces(const void* address, const void* counts_array, const void* displacements_array, HcclDataType dtype,
         int ranks) {
    SIM_CHECK(counts_array && displacements_array, HCCL_E_PTR, "the counts or the displacements are null");
    counts.assign(static_cast<const int64_t*>(counts_array), static_cast<const int64_t*>(counts_array) + ranks);
    starts.assign(static_cast<const int64_t*>(displacements_array),
                  static_cast<const int64_t*>(displacements_array) + ranks);
    uint64_t end = 0;
    for (int r = 0; r < ranks; ++r) {
      SIM_CHECK(counts[r] >= 0 && starts[r] >= 0, HCCL_E_PARA, "a count or a displacement is too large");
      if (counts[r]) end = std::max(end, static_cast<uint64_t>(starts[r]) + static_cast<uint64_t>(counts[r]));
    }
    buffer = Buffer(address, end, dtype);
  }

  std::vector<at::Tensor> views() const {
    const auto width = static_cast<int64_t>(c10::elementSize(buffer.type));
    std::vector<at::Tensor> pieces;
    for (size_t r = 0; r < counts.size(); ++r) {
      pieces.push_back(buffer.bytes().narrow(0, counts[r] ? starts[r] * width : 0, counts[r] * width));
    }
    return pieces;
  }

  std::vector<int64_t> counts, starts;
  Buffer buffer;
};

void compare_counts(Communicator& comm, const Pieces& send, const Pieces& recv) {
  const at::Tensor table = comm.gather_rows(at::cat({at::tensor(send.counts), at::tensor(recv.counts)}));
  const auto counts = table.accessor<int64_t, 2>();
  for (int from = 0; from < comm.size(); ++from) {
    for (int to = 0; to < comm.size(); ++to) {
      SIM_CHECK(counts[from][to] == counts[to][comm.size() + from], HCCL_E_PARA, "the ranks disagree: rank ", from,
                " sends ", counts[from][to], " elements to rank ", to, ", which expects ",
                counts[to][comm.size() + from]);
    }
  }
}

void exchange(Communicator& comm, const std::vector<at::Tensor>& outgoing, const std::vector<at::Tensor>& incoming) {
  if (!g_network.has_peers) {  // each rank is taken to send this one what this one sends to it
    for (size_t r = 0; r < incoming.size(); ++r) {
      if (incoming[r].numel() == outgoing[r].numel()) {
        incoming[r].copy_(outgoing[r]);
      } else {
        incoming[r].zero_();
      }
    }
    return;
  }
  std::vector<int64_t> send_sizes, recv_sizes;
  for (const at::Tensor& piece : outgoing) send_sizes.push_back(piece.numel());
  for (const at::Tensor& piece : incoming) recv_sizes.push_back(piece.numel());
  at::Tensor sent = at::cat(outgoing), received = at::empty({c10::sum_integers(recv_sizes)}, at::kByte);
  const auto arrived = received.split_with_sizes(recv_sizes);
  comm.finish(comm.gloo().alltoall_base(received, sent, recv_sizes, send_sizes));
  for (size_t r = 0; r < incoming.size(); ++r) incoming[r].copy_(arrived[r]);
}

}  // namespace
}  // namespace npusim::hccl

using namespace npusim;
using namespace npusim::hccl;

HcclResult HcclAllReduce(void* send, void* recv, uint64_t count, HcclDataType dtype, HcclReduceOp op, HcclComm handle,
                         aclrtStream stream) {
  return hccl_entry(__func__, [&] {
    const auto comm = find_communicator(handle);
    const Buffer in(send, count, dtype), out(recv, count, dtype);
    comm->submit_collective(reduction(Kind::kAllReduce, dtype, count, op), stream, in, out, [=] {
      const at::Tensor result = out.elements();
      if (send != recv) result.copy_(in.elements());
      result.copy_(all_reduce(*comm, result, op));
    });
  });
}

HcclResult HcclReduce(void* send, void* recv, uint64_t count, HcclDataType dtype, HcclReduceOp op, uint32_t root,
                      HcclComm handle, aclrtStream stream) {
  return hccl_entry(__func__, [&] {
    const auto comm = find_communicator(handle);
    const bool is_root = root == static_cast<uint32_t>(comm->rank());
    const Buffer in(send, count, dtype), out(recv, is_root ? count : 0, dtype);
    comm->submit_collective(reduction(Kind::kReduce, dtype, count, op, root), stream, in, out, [=] {
      const at::Tensor result = all_reduce(*comm, in.elements().clone(), op);
      if (is_root) out.elements().copy_(result);
    });
  });
}

HcclResult HcclReduceScatter(void* send, void* recv, uint64_t count, HcclDataType dtype, HcclReduceOp op,
                             HcclComm handle, aclrtStream stream) {
  return hccl_entry(__func__, [&] {
    const auto comm = find_communicator(handle);
    const Buffer in(send, count, dtype, comm->size()), out(recv, count, dtype);
    comm->submit_collective(reduction(Kind::kReduceScatter, dtype, count, op), stream, in, out, [=] {
      out.elements().copy_(all_reduce(*comm, in.elements().clone(), op).view({comm->size(), -1})[comm->rank()]);
    });
  });
}

HcclResult HcclBroadcast(void* buffer, uint64_t count, HcclDataType dtype, uint32_t root, HcclComm handle,
                         aclrtStream stream) {
  return hccl_entry(__func__, [&] {
    const auto comm = find_communicator(handle);
    const Buffer data(buffer, count, dtype), none;
    const bool is_root = root == static_cast<uint32_t>(comm->rank());
    const Header header = movement(Kind::kBroadcast, dtype, count, root);
    comm->submit_collective(header, stream, is_root ? data : none, is_root ? none : data, [=] {
      std::vector tensors{data.bytes()};
      comm->finish(comm->gloo().broadcast(tensors, {.rootRank = root}));
    });
  });
}

HcclResult HcclAllGather(void* send, void* recv, uint64_t count, HcclDataType dtype, HcclComm handle,
                         aclrtStream stream) {
  return hccl_entry(__func__, [&] {
    const auto comm = find_communicator(handle);
    const Buffer in(send, count, dtype), out(recv, count, dtype, comm->size());
    comm->submit_collective(movement(Kind::kAllGather, dtype, count), stream, in, out, [=] {
      std::vector<std::vector<at::Tensor>> outputs{out.bytes().chunk(comm->size())};
      std::vector inputs{in.bytes()};
      comm->finish(comm->gloo().allgather(outputs, inputs));
    });
  });
}

HcclResult HcclScatter(void* send, void* recv, uint64_t count, HcclDataType dtype, uint32_t root, HcclComm handle,
                       aclrtStream stream) {
  return hccl_entry(__func__, [&] {
    const auto comm = find_communicator(handle);
    const bool is_root = root == static_cast<uint32_t>(comm->rank());
    const Buffer in(send, is_root ? count : 0, dtype, comm->size()), out(recv, count, dtype);
    comm->submit_collective(movement(Kind::kScatter, dtype, count, root), stream, in, out, [=] {
      std::vector<std::vector<at::Tensor>> inputs;
      if (is_root) inputs.push_back(in.bytes().chunk(comm->size()));
      std::vector outputs{out.bytes()};
      comm->finish(comm->gloo().scatter(outputs, inputs, {.rootRank = root}));
    });
  });
}

HcclResult HcclAlltoAll(const void* send, uint64_t count, HcclDataType dtype, const void* recv, uint64_t recv_count,
                        HcclDataType recv_dtype, HcclComm handle, aclrtStream stream) {
  return hccl_entry(__func__, [&] {
    const auto comm = find_communicator(handle);
    SIM_CHECK(count == recv_count && dtype == recv_dtype, HCCL_E_PARA, "both sides need one count and one dtype");
    const Buffer in(send, count, dtype, comm->size()), out(recv, count, dtype, comm->size());
    comm->submit_collective(movement(Kind::kAlltoAll, dtype, count), stream, in, out,
                            [=] { exchange(*comm, in.bytes().chunk(comm->size()), out.bytes().chunk(comm->size())); });
  });
}

HcclResult HcclAlltoAllV(const void* send, const void* send_counts, const void* send_displacements, HcclDataType dtype,
                         const void* recv, const void* recv_counts, const void* recv_displacements,
                         HcclDataType recv_dtype, HcclComm handle, aclrtStream stream) {
  return hccl_entry(__func__, [&] {
    const auto comm = find_communicator(handle);
    SIM_CHECK(dtype == recv_dtype, HCCL_E_PARA, "both sides need one dtype");
    const Pieces in(send, send_counts, send_displacements, dtype, comm->size());
    const Pieces out(recv, recv_counts, recv_displacements, dtype, comm->size());
    comm->submit_collective({Kind::kAlltoAllV, dtype}, stream, in.buffer, out.buffer, [=] {
      if (g_network.has_peers) compare_counts(*comm, in, out);
      exchange(*comm, in.views(), out.views());
    });
  });
}

// Exchanging the headers is the barrier.
HcclResult HcclBarrier(HcclComm handle, aclrtStream stream) {
  return hccl_entry(__func__,
                    [&] { find_communicator(handle)->submit_collective({Kind::kBarrier}, stream, {}, {}, [] {}); });
}
