#include "ops/kernels/indexing.h"

#include <ATen/native/IndexingUtils.h>

#include "generated/indexing.h"

namespace npu::kernels {
namespace {

using Indices = c10::List<std::optional<Tensor>>;
using Positions = c10::SmallVector<Tensor, 4>;

bool is_mask(const Tensor& index) {
  return index.scalar_type() == at::kBool || index.scalar_type() == at::kByte;
}

// Integer indices of one dtype on the device, one for each dimension, and undefined for a dimension that is kept whole.
Positions positions(const Indices& indices, const Tensor& self) {
  Positions list;
  for (const std::optional<Tensor> index : indices) {
    if (!is_given(index) || !is_mask(*index)) {
      list.push_back(index.value_or(Tensor()));
      continue;
    }
    const auto first = std::ssize(list);
    TORCH_CHECK_INDEX(first + index->dim() <= self.dim() && self.sizes().slice(first, index->dim()) == index->sizes(),
                      "The shape of the mask ", index->sizes(), " does not match the shape of the indexed tensor ",
                      self.sizes(), " from index ", first, " on");
    for (const Tensor& column : index->nonzero().unbind(1)) list.push_back(column);
  }
  const bool any_long =
      std::ranges::any_of(list, [](const Tensor& t) { return t.defined() && t.dtype() == at::kLong; });
  for (Tensor& index : list) {
    if (index.defined() && any_long && index.dtype() != at::kLong) index = index.to(at::kLong);
    if (index.defined() && index.is_cpu()) index = index.to(self.device());
  }
  return list;
}

// aclnn takes an empty tensor of the indexed dtype for a dimension that is kept whole.
Positions with_placeholders(Positions list, const Tensor& self) {
  for (Tensor& index : list) {
    if (!index.defined()) index = shaped({0}, self);
  }
  return list;
}

// If the only index is a mask that fits, that mask, shaped to broadcast against `self`.
Tensor only_mask(const Indices& indices, const Tensor& self) {
  Tensor mask;
  int64_t first = 0;
  for (const std::optional<Tensor> index : indices) {
    if (is_given(index) && (mask.defined() || !is_mask(*index) || index->device() != self.device())) return {};
    if (is_given(index)) mask = *index;
    first += !mask.defined();
  }
  if (!mask.defined() || first + mask.dim() > self.dim() || self.sizes().slice(first, mask.dim()) != mask.sizes()) {
    return {};
  }
  while (first + mask.dim() < self.dim()) mask = mask.unsqueeze(-1);
  return mask.to(at::kBool);
}

// The dtypes with which torch_npu trusts masked_fill_ in place of index_put_.
bool fills_by_mask(at::ScalarType dtype) {
  constexpr std::array kDtypes{at::kFloat, at::kHalf, at::kBFloat16, at::kChar, at::kInt, at::kLong, at::kBool};
  return std::ranges::count(kDtypes, dtype);
}

}  // namespace

int64_t reduction(std::string_view name) {
  if (name == "add") name = "sum";
  if (name == "multiply") name = "prod";
  if (name == "max") name = "amax";
  if (name == "min") name = "amin";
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
  if (out.numel()) NPU_LAUNCH(aclnnIndex, self, with_placeholders(positions(indices, self), self), Out(out));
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
  // One value under one mask needs no positions, and so no wait for their number.
  const Tensor mask = !accumulate && values.numel() == 1 ? only_mask(indices, self) : Tensor();
  if (mask.defined() && fills_by_mask(self.scalar_type())) {
    return self.masked_fill_(mask, values.reshape({}).to(self.dtype(), false, /*copy=*/values.is_alias_of(self)));
  }
  TORCH_CHECK(values.dtype() == self.dtype() || is_host_scalar(values) || mask.defined(),
              "Index put requires the source and destination dtypes match, got ", self.scalar_type(),
              " for the destination and ", values.scalar_type(), " for the source.");
  at::native::checkIndexTensorTypes(indices, /*allow_int=*/true);
  const Positions list = positions(indices, self);
  at::assert_no_overlap(self, values);
  bool selects_nothing = false;
  for (const Tensor& index : list) {
    if (!index.defined()) continue;
    at::assert_no_overlap(self, index);
    selects_nothing |= index.numel() == 0;
  }
  if (selects_nothing) {
    const Tensor selected = self.index(at::native::toListOfOptionalTensors(list));
    TORCH_CHECK(at::is_expandable_to(values.sizes(), selected.sizes()), "shape mismatch: value tensor of shape ",
                values.sizes(), " cannot be broadcast to indexing result of shape ", selected.sizes());
    return self;
  }
  const Tensor source =
      is_host_scalar(values) ? upload_scalar(values, self.scalar_type(), self.device()) : values.to(self.dtype());
  NPU_LAUNCH(aclnnIndexPutImpl, Out(self), with_placeholders(list, self), source, accumulate, unsafe);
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
