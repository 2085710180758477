#include "ops/kernels/indexing.h"

#include "generated/indexing.h"

namespace npu::kernels {
namespace {

using Indices = c10::List<std::optional<Tensor>>;

// aclnn takes an empty tensor of the indexed dtype for a dimension that is kept whole.
std::vector<Tensor> on_device(const Indices& indices, const Tensor& self) {
  std::vector<Tensor> list;
  for (const std::optional<Tensor> index : indices) {
    if (!is_given(index)) {
      list.push_back(shaped({0}, self));
      continue;
    }
    const at::ScalarType type = index->scalar_type();
    TORCH_CHECK_INDEX(type == at::kLong || type == at::kInt || type == at::kBool || type == at::kByte,
                      "tensors used as indices must be long, int, byte or bool tensors");
    const bool is_ready = !index->is_cpu() && type != at::kByte;
    list.push_back(
        is_ready ? *index
                 : index->to(index->is_cpu() ? self.device() : index->device(), type == at::kByte ? at::kBool : type));
  }
  return list;
}

bool has_empty_index(const Indices& indices) {
  for (const std::optional<Tensor> index : indices) {
    if (is_given(index) && index->numel() == 0) return true;
  }
  return false;
}

}  // namespace

int64_t reduction(std::string_view name) {
  if (name == "add") name = "sum";
  if (name == "multiply") name = "prod";
  if (name == "max" || name == "min") name = name == "max" ? "amax" : "amin";
  constexpr std::string_view kNames[] = {"none", "sum", "prod", "amax", "amin", "mean"};
  return std::ranges::find(kNames, name) - kNames;
}

void expect_long(const Tensor& index) {
  TORCH_CHECK_INDEX(index.dtype() == at::kLong, "Expected a long tensor for index, but got ", index.scalar_type());
}

void expect_mask(const Tensor& mask, const Tensor& self) {
  TORCH_CHECK(mask.dtype() == at::kBool, "only boolean masks are supported, but got mask with dtype ", mask.dtype());
  const auto shape = at::infer_size_dimvector(self.sizes(), mask.sizes());
  TORCH_CHECK(self.sizes().equals(shape), "output with shape ", self.sizes(), " doesn't match the broadcast shape ",
              c10::IntArrayRef(shape));
  at::assert_no_partial_overlap(self, mask);
}

at::Scalar single(const Tensor& value, const char* op) {
  TORCH_CHECK(value.dim() == 0, op, " only supports a 0-dimensional value tensor, but got tensor with ", value.dim(),
              " dimension(s).");
  return value.item();
}

void index_tensor(const Tensor& self, const Indices& indices, const Tensor& out) {
  if (out.numel()) NPU_LAUNCH(aclnnIndex, self, on_device(indices, self), Out(out));
}

Tensor index_select(const Tensor& self, int64_t dim, const Tensor& index) {
  TORCH_CHECK_INDEX(index.dim() <= 1, "index_select(): Index is supposed to be a vector");
  dim = at::maybe_wrap_dim(dim, self.dim());
  c10::DimVector sizes(self.sizes());
  if (self.dim() > 0) sizes[dim] = index.numel();
  const Tensor out = shaped(sizes, self);
  NPU_LAUNCH(aclnnIndexSelect, self, dim, index, Out(out));
  return out;
}

Tensor& index_put_impl_(Tensor& self, const Indices& indices, const Tensor& values, bool accumulate, bool unsafe) {
  TORCH_CHECK_INDEX(std::ssize(indices) <= self.dim(), "too many indices for tensor of dimension ", self.dim(),
                    " (got ", indices.size(), ")");
  TORCH_CHECK(values.dtype() == self.dtype() || is_host_scalar(values),
              "Index put requires the source and destination ", "dtypes match, got ", self.scalar_type(),
              " for the destination and ", values.scalar_type(), " for the source.");
  const std::vector<Tensor> list = on_device(indices, self);
  at::assert_no_overlap(self, values);
  for (const Tensor& index : list) at::assert_no_overlap(self, index);
  if (has_empty_index(indices)) return self;
  const Tensor source = is_host_scalar(values) ? upload_scalar(values, self.scalar_type(), self.device()) : values;
  NPU_LAUNCH(aclnnIndexPutImpl, Out(self), list, source, accumulate, unsafe);
  return self;
}

void index_reduce(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce,
                  bool include_self, const Tensor& out) {
  c10::DimVector shape(source.dim(), 1);
  if (source.dim() > 0) shape[at::maybe_wrap_dim(dim, source.dim())] = index.numel();
  out.copy_(
      self.scatter_reduce(dim, index.to(at::kLong).reshape(shape).expand_as(source), source, reduce, include_self));
}

}  // namespace npu::kernels
