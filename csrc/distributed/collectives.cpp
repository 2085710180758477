#include "distributed/collectives.h"

#include <ATen/ATen.h>

#include "profiler/activity.h"
#include "runtime/error.h"
#include "runtime/simulator_hooks.h"
#include "runtime/stream.h"

// Calls HCCL on the current stream, which is the last argument of each collective.
#define NPU_COLLECTIVE(name, ...)                                                                       \
  do {                                                                                                  \
    const ::npu::profiler::Timed timed(::npu::profiler::Kind::kKernel, #name, ::npu::current_stream()); \
    NPU_CALL(name, __VA_ARGS__, ::npu::native_handle(::npu::current_stream()));                         \
  } while (false)

namespace npu::hccl {
namespace {

using Op = c10d::ReduceOp;

std::optional<HcclDataType> hccl_dtype(at::ScalarType type) {
  // clang-format off
  switch (type) {
    case at::kChar: return HCCL_DATA_TYPE_INT8;
    case at::kShort: return HCCL_DATA_TYPE_INT16;
    case at::kInt: return HCCL_DATA_TYPE_INT32;
    case at::kLong: return HCCL_DATA_TYPE_INT64;
    case at::kByte: return HCCL_DATA_TYPE_UINT8;
    case at::kUInt16: return HCCL_DATA_TYPE_UINT16;
    case at::kUInt32: return HCCL_DATA_TYPE_UINT32;
    case at::kUInt64: return HCCL_DATA_TYPE_UINT64;
    case at::kHalf: return HCCL_DATA_TYPE_FP16;
    case at::kBFloat16: return HCCL_DATA_TYPE_BFP16;
    case at::kFloat: return HCCL_DATA_TYPE_FP32;
    case at::kDouble: return HCCL_DATA_TYPE_FP64;
    default: return std::nullopt;
  }
  // clang-format on
}

at::ScalarType reduced_as(const at::Tensor& tensor, const Op& op) {
  if (op.op_ == Op::PRODUCT && tensor.dtype() == at::kShort) return at::kInt;
  if (op.op_ == Op::PRODUCT && tensor.dtype() == at::kBFloat16) return at::kFloat;
  return tensor.dtype() == at::kBool || tensor.dtype() == at::kByte ? at::kInt : tensor.scalar_type();
}

// HCCL reduces no float64. But torch_npu makes float32 of it, so programs for cards do sum their norms in float64. One
// such number is gathered instead.
bool is_one_double(const at::Tensor& tensor) {
  return tensor.dim() == 0 && tensor.scalar_type() == at::kDouble;
}

// A tensor as HCCL takes it: the tensor itself where possible, or else a dense copy.
class Packed {
 public:
  enum Use { kRead, kWritten };

  Packed(const at::Tensor& tensor, Use use, std::optional<at::ScalarType> as = {}) : original_(tensor), dense_(tensor) {
    const at::ScalarType type = as.value_or(tensor.scalar_type());
    if (!tensor.is_contiguous() || tensor.is_conj() || tensor.is_neg() || type != tensor.scalar_type()) {
      dense_ = at::empty(tensor.sizes(), tensor.options().dtype(type));
      if (use == kRead) dense_.copy_(tensor);
    }
    const at::ScalarType unit = hccl_dtype(c10::toRealValueType(type)) ? c10::toRealValueType(type) : at::kByte;
    dtype = *hccl_dtype(unit);
    units_per_element = dense_.itemsize() / c10::elementSize(unit);
    count = dense_.numel() * units_per_element;
    data = dense_.mutable_data_ptr();
  }

  const at::Tensor& tensor() const { return dense_; }

  void write_back() const {
    if (!dense_.is_same(original_)) original_.copy_(dense_);
  }

  void* data;
  HcclDataType dtype;
  uint64_t count;
  uint64_t units_per_element;

 private:
  at::Tensor original_;
  at::Tensor dense_;
};

HcclReduceOp hccl_op(const Op& op, const at::Tensor& tensor) {
  if (op.op_ == Op::PRODUCT) return HCCL_REDUCE_PROD;
  if (op.op_ == Op::MIN) return HCCL_REDUCE_MIN;
  return op.op_ == Op::MAX || tensor.dtype() == at::kBool ? HCCL_REDUCE_MAX : HCCL_REDUCE_SUM;
}

at::Tensor premultiplied(const at::Tensor& tensor, const Op& op) {
  if (op.op_ != Op::PREMUL_SUM) return tensor;
  const auto& factor = dynamic_cast<const c10d::NCCLPreMulSumSupplement&>(*op.supplement_);
  return factor.tensor_factor.defined() ? tensor * factor.tensor_factor.reshape({}) : tensor * factor.double_factor;
}

void finish_reduction(const Packed& result, const Op& op, int ranks) {
  if (op.op_ == Op::AVG) {
    const bool whole = at::isIntegralType(result.tensor().scalar_type(), /*includeBool=*/false);
    result.tensor().div_(ranks, whole ? std::optional<std::string_view>("trunc") : std::nullopt);
  }
  result.write_back();
}

at::Tensor reduce_locally(const at::Tensor& values, const Op& op) {
  if (op.op_ == Op::PRODUCT) return values.prod();
  if (op.op_ == Op::MIN) return values.min();
  if (op.op_ == Op::MAX) return values.max();
  return values.sum();
}

const char* name_of(const Op& op) {
  // clang-format off
  switch (op.op_) {
    case Op::SUM: return "SUM";
    case Op::AVG: return "AVG";
    case Op::PRODUCT: return "PRODUCT";
    case Op::MIN: return "MIN";
    case Op::MAX: return "MAX";
    default: return "PREMUL_SUM";
  }
  // clang-format on
}

// See Note [Ranks compare what was asked].
void announce(const Group& group, std::string_view detail = "") {
  if (const auto hook = simulator_hooks().describe_next_collective)
    hook(std::string(group.call).append(detail).c_str());
}

void announce(const Group& group, const Op& op, const at::Tensor& tensor) {
  if (!simulator_hooks().describe_next_collective) return;
  announce(group, c10::str(" (", name_of(op), " of ", c10::getDtypeNames(tensor.scalar_type()).first, ")"));
}

// The counts and displacements of one side of an all-to-all.
struct Layout {
  Layout(c10::IntArrayRef element_counts, const Packed& buffer) {
    for (const int64_t count : element_counts) {
      starts.push_back(counts.empty() ? 0 : starts.back() + counts.back());
      counts.push_back(count * buffer.units_per_element);
    }
  }

  std::vector<uint64_t> counts, starts;
};

}  // namespace

void check_reducible(const at::Tensor& tensor, const Op& op) {
  const at::ScalarType type = c10::toRealValueType(reduced_as(tensor, op));
  TORCH_CHECK_TYPE(hccl_dtype(type) && c10::isSignedType(type) && type != at::kDouble, "HCCL cannot reduce ",
                   c10::getDtypeNames(tensor.scalar_type()).first, "; the dtypes accepted are float32, float16, ",
                   "bfloat16, complex64, int8, int16, int32, int64, uint8 and bool");
  TORCH_CHECK_VALUE(op.op_ != Op::BAND && op.op_ != Op::BOR && op.op_ != Op::BXOR, "HCCL has no bitwise reductions");
  TORCH_CHECK_VALUE(!tensor.is_complex() || c10d::isComplexViewAsRealAllowed(op), "complex tensors can only be summed");
  TORCH_CHECK_TYPE(op.op_ != Op::AVG || tensor.dtype() != at::kBool, "Cannot use ReduceOp.AVG with boolean inputs");
  TORCH_CHECK_TYPE(op.op_ != Op::PREMUL_SUM || tensor.is_floating_point(),
                   "a premultiplied sum needs a floating-point dtype");
}

void check_all_reducible(const at::Tensor& tensor, const Op& op) {
  check_reducible(is_one_double(tensor) ? at::empty({}, at::kFloat) : tensor, op);
}

void all_reduce(Group group, const at::Tensor& tensor, const Op& op) {
  if (op.op_ == Op::PREMUL_SUM) tensor.copy_(premultiplied(tensor, op));
  if (is_one_double(tensor)) {
    const at::Tensor all = at::empty({group.size}, tensor.options());
    all_gather(group, all, tensor);
    tensor.copy_(reduce_locally(all, op));
    return finish_reduction(Packed(tensor, Packed::kRead), op, group.size);
  }
  const Packed buffer(tensor, Packed::kRead, reduced_as(tensor, op));
  announce(group, op, tensor);
  NPU_COLLECTIVE(HcclAllReduce, buffer.data, buffer.data, buffer.count, buffer.dtype, hccl_op(op, tensor), group.comm);
  finish_reduction(buffer, op, group.size);
}

void reduce(Group group, const at::Tensor& tensor, const Op& op, int root) {
  const Packed in(premultiplied(tensor, op), Packed::kRead, reduced_as(tensor, op));
  const Packed out(tensor, Packed::kWritten, reduced_as(tensor, op));
  announce(group, op, tensor);
  NPU_COLLECTIVE(HcclReduce, in.data, out.data, in.count, in.dtype, hccl_op(op, tensor), root, group.comm);
  if (group.rank == root) finish_reduction(out, op, group.size);
}

void reduce_scatter(Group group, const at::Tensor& out, const at::Tensor& in, const Op& op) {
  const Packed send(premultiplied(in, op), Packed::kRead, reduced_as(in, op));
  const Packed recv(out, Packed::kWritten, reduced_as(in, op));
  announce(group, op, in);
  NPU_COLLECTIVE(HcclReduceScatter, send.data, recv.data, recv.count, recv.dtype, hccl_op(op, in), group.comm);
  finish_reduction(recv, op, group.size);
}

void broadcast(Group group, const at::Tensor& tensor, int root) {
  const Packed buffer(tensor, group.rank == root ? Packed::kRead : Packed::kWritten);
  announce(group);
  NPU_COLLECTIVE(HcclBroadcast, buffer.data, buffer.count, buffer.dtype, root, group.comm);
  if (group.rank != root) buffer.write_back();
}

void all_gather(Group group, const at::Tensor& out, const at::Tensor& in) {
  const Packed send(in, Packed::kRead), recv(out, Packed::kWritten);
  announce(group);
  NPU_COLLECTIVE(HcclAllGather, send.data, recv.data, send.count, send.dtype, group.comm);
  recv.write_back();
}

void scatter(Group group, const at::Tensor& out, const at::Tensor& in, int root) {
  const Packed recv(out, Packed::kWritten), send(group.rank == root ? in : recv.tensor(), Packed::kRead);
  announce(group);
  NPU_COLLECTIVE(HcclScatter, send.data, recv.data, recv.count, recv.dtype, root, group.comm);
  recv.write_back();
}

void all_to_all(Group group, const at::Tensor& out, const at::Tensor& in, c10::IntArrayRef out_counts,
                c10::IntArrayRef in_counts) {
  const Packed send(in, Packed::kRead), recv(out, Packed::kWritten);
  const Layout from(in_counts, send), to(out_counts, recv);
  announce(group);
  NPU_COLLECTIVE(HcclAlltoAllV, send.data, from.counts.data(), from.starts.data(), send.dtype, recv.data,
                 to.counts.data(), to.starts.data(), recv.dtype, group.comm);
  recv.write_back();
}

void transfer(Group group, const Transfer& one) {
  const Packed buffer(one.tensor, one.sends ? Packed::kRead : Packed::kWritten);
  if (one.sends) {
    NPU_COLLECTIVE(HcclSend, buffer.data, buffer.count, buffer.dtype, one.peer, group.comm);
  } else {
    NPU_COLLECTIVE(HcclRecv, buffer.data, buffer.count, buffer.dtype, one.peer, group.comm);
    buffer.write_back();
  }
}

void transfer_batch(Group group, const std::vector<Transfer>& batch) {
  std::vector<Packed> buffers;
  std::vector<HcclSendRecvItem> items;
  for (const Transfer& one : batch) {
    const Packed& buffer = buffers.emplace_back(one.tensor, one.sends ? Packed::kRead : Packed::kWritten);
    items.push_back(
        {one.sends ? HCCL_SEND : HCCL_RECV, buffer.data, buffer.count, buffer.dtype, static_cast<uint32_t>(one.peer)});
  }
  NPU_COLLECTIVE(HcclBatchSendRecv, items.data(), static_cast<uint32_t>(items.size()), group.comm);
  for (size_t i = 0; i < batch.size(); ++i) {
    if (!batch[i].sends) buffers[i].write_back();
  }
}

at::Tensor flatten(at::TensorList tensors) {
  std::vector<at::Tensor> rows;
  for (const at::Tensor& tensor : tensors) rows.push_back(tensor.reshape({-1}));
  return at::cat(rows);
}

void unflatten(at::TensorList tensors, const at::Tensor& flat) {
  int64_t first = 0;
  for (const at::Tensor& tensor : tensors) {
    tensor.copy_(flat.narrow(0, first, tensor.numel()).view(tensor.sizes()));
    first += tensor.numel();
  }
}

}  // namespace npu::hccl
