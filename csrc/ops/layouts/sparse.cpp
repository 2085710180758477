// Sparse tensors. The usual COO ops are composed from dense ones; see Note [Borrowed kernels] for the rest.
#include <ATen/native/SparseTensorUtils.h>

#include "ops/layouts/borrow.h"
#include "ops/row.h"

namespace npu::kernels {
namespace {

Tensor like_sparse(const Tensor& model, const Tensor& indices, const Tensor& values, bool coalesced) {
  return at::_sparse_coo_tensor_unsafe(indices, values, model.sizes(), values.options().layout(at::kSparse), coalesced);
}

// What picks a sparse tensor's entries out of a dense one.
c10::List<std::optional<Tensor>> positions(const Tensor& sparse) {
  c10::List<std::optional<Tensor>> list;
  for (const Tensor& row : sparse._indices().unbind()) list.push_back(row);
  return list;
}

// With no sparse dimension, every entry is the whole tensor.
Tensor entries_of(const Tensor& dense, const Tensor& sparse) {
  if (sparse._nnz() == 0) return dense.new_empty(sparse._values().sizes());
  return sparse.sparse_dim() ? dense.index(positions(sparse)) : dense.expand(sparse._values().sizes()).clone();
}

void expect_one_device(const Tensor& first, std::initializer_list<Tensor> others, std::string_view op) {
  for (const Tensor& other : others) {
    if (other.device() != first.device()) throw_mixed_devices(first.device(), other.device(), op);
  }
}

Tensor& assign(Tensor& out, const Tensor& result) {
  TORCH_CHECK(out.layout() == result.layout(), "the result has layout ", result.layout(), ", but 'out' has ",
              out.layout());
  if (!out.is_sparse()) {
    write_cast(out, result);
    return out;
  }
  TORCH_CHECK(c10::canCast(result.scalar_type(), out.scalar_type()), "Can't convert result type ", result.scalar_type(),
              " to output ", out.scalar_type());
  at::sparse::get_sparse_impl(out)->raw_resize_(result.sparse_dim(), result.dense_dim(), result.sizes());
  at::sparse::alias_into_sparse(out, result._indices(), result._values().to(out.dtype()));
  return out._coalesced_(result.is_coalesced());
}

Tensor coalesce(const Tensor& self) {
  const Tensor indices = self._indices(), values = self._values();
  if (self._nnz() < 2) return like_sparse(self, indices.clone(), values.clone(), true);
  Tensor flat = indices.new_zeros({self._nnz()});
  for (int64_t d = 0; d < self.sparse_dim(); ++d) flat = at::add(indices[d], flat, self.size(d));
  const auto [distinct, slot, counts] = at::_unique2(flat, /*sorted=*/true, /*return_inverse=*/true);
  c10::DimVector sizes(values.sizes());
  sizes[0] = distinct.numel();
  return like_sparse(self, indices.new_empty({self.sparse_dim(), sizes[0]}).index_copy_(1, slot, indices),
                     values.new_zeros(sizes).index_add_(0, slot, values), true);
}

Tensor& add_out(const Tensor& self, const Tensor& other, const at::Scalar& alpha, Tensor& out) {
  TORCH_CHECK(other.is_sparse(), "add(sparse, dense) is not supported. Use add(dense, sparse) instead.");
  TORCH_CHECK(self.sizes() == other.sizes(), "add: expected 'self' and 'other' to have same size, but ", self.sizes(),
              " != ", other.sizes());
  expect_one_device(self, {other, out}, "add");
  const at::ScalarType dtype = at::promoteTypes(self.scalar_type(), other.scalar_type());
  const Tensor terms = alpha.equal(1) ? other._values().to(dtype) : other._values().to(dtype) * alpha;
  if (!self.is_sparse()) {
    const Tensor sum = out.is_same(self) && self.scalar_type() == dtype ? self : self.to(dtype, false, /*copy=*/true);
    if (other._nnz() && other.sparse_dim()) {
      sum.index_put_(positions(other), terms, true);
    } else if (other._nnz()) {
      sum.add_(terms.sum(0, false, dtype));
    }
    return sum.is_same(out) ? out : assign(out, sum);
  }
  if (self._nnz() == 0)
    return assign(out, like_sparse(other, other._indices().clone(), terms.clone(), other.is_coalesced()));
  if (other._nnz() == 0) return assign(out, self.to(dtype, false, /*copy=*/true));
  TORCH_CHECK(self.sparse_dim() == other.sparse_dim(),
              "add: expected 'self' and 'other' to have same density, but 'self' has ", self.sparse_dim(),
              " sparse dimensions while 'other' has ", other.sparse_dim(), " sparse dimensions");
  // Coalescing keeps a running sum, such as a momentum, from growing without end.
  return assign(out, coalesce(like_sparse(self, at::cat({self._indices(), other._indices()}, 1),
                                          at::cat({self._values().to(dtype), terms}), false)));
}

Tensor& mul_out(const Tensor& self, const Tensor& other, Tensor& out) {
  const Tensor &sparse = self.is_sparse() ? self : other, &dense = self.is_sparse() ? other : self;
  if (dense.is_sparse() || !sparse.is_sparse() || !at::is_expandable_to(dense.sizes(), sparse.sizes())) {
    recover(LaunchError("only a sparse tensor times a dense one that broadcasts to it is composed", true), "aten::mul",
            "out", {self, other, out});
    return out;
  }
  const Tensor factors = dense.dim() == 0 ? dense : entries_of(dense.expand(sparse.sizes()), sparse);
  return assign(out, like_sparse(sparse, sparse._indices().clone(), sparse._values() * factors, sparse.is_coalesced()));
}

Tensor sparse_times_dense(const Tensor& sparse, const Tensor& dense) {
  const Tensor rows = sparse._indices()[0], columns = sparse._indices()[1];
  const Tensor terms = widened(dense.index_select(0, columns)) * sparse._values().unsqueeze(1);
  return terms.new_zeros({sparse.size(0), dense.size(1)}).index_add_(0, rows, terms);
}

Tensor addmm(const Tensor& self, const Tensor& mat1, const Tensor& mat2, const at::Scalar& beta,
             const at::Scalar& alpha) {
  if (self.is_sparse() || mat1.is_sparse() == mat2.is_sparse() || mat1.dim() != 2 || mat2.dim() != 2 ||
      (mat1.is_sparse() ? mat1 : mat2).dense_dim() != 0) {
    const LaunchError why("only the product of a sparse matrix and a dense one is composed", true);
    return recover(why, "aten::addmm", "", {self, mat1, mat2, beta, alpha})[0].toTensor();
  }
  TORCH_CHECK(mat1.size(1) == mat2.size(0), "mat1 and mat2 shapes cannot be multiplied (", mat1.sizes(), " and ",
              mat2.sizes(), ")");
  expect_one_device(mat1, {self, mat2}, "addmm");
  expect_same_dtype(mat1, {mat2});
  Tensor product =
      mat1.is_sparse() ? sparse_times_dense(mat1, mat2) : sparse_times_dense(mat2.t(), mat1.t()).t().contiguous();
  if (!alpha.equal(1)) product.mul_(alpha);
  if (beta.toComplexDouble() != 0.0) product.add_(self, beta);
  return product.to(mat1.dtype());
}

Tensor& addmm_out(const Tensor& self, const Tensor& mat1, const Tensor& mat2, const at::Scalar& beta,
                  const at::Scalar& alpha, Tensor& out) {
  return assign(out, kernels::addmm(self, mat1, mat2, beta, alpha));
}

Tensor sparse_mask(const Tensor& self, const Tensor& mask) {
  if (self.is_sparse() || !mask.is_sparse()) {
    return recover(LaunchError("only a dense tensor's entries are composed", true), "aten::sparse_mask", "",
                   {self, mask})[0]
        .toTensor();
  }
  TORCH_CHECK(mask.sizes() == self.sizes(), "sparse_mask(): operands have incompatible sizes; self has size ",
              self.sizes(), " but mask has size ", mask.sizes());
  expect_one_device(self, {mask}, "sparse_mask");
  return like_sparse(mask, mask._indices().clone(), entries_of(self, mask), mask.is_coalesced());
}

Tensor sum_backward(const Tensor& grad, const Tensor& self, c10::IntArrayRef dims) {
  constexpr int64_t kLargestDense = int64_t{1} << 26;
  if (grad.is_sparse() && grad.numel() > kLargestDense) {
    const LaunchError why("the gradient is too large to be made dense", true);
    return recover(why, "aten::_sparse_sum_backward", "", {grad, self, dims})[0].toTensor();
  }
  Tensor spread = grad.to_dense();
  for (const int64_t d : reduced_dims(self, dims)) spread = spread.unsqueeze(d);
  return sparse_mask(spread.expand(self.sizes()), self.coalesce());
}

// The CPU's kernel keeps the positions that backward reads only if an input requires grad, and no copy does.
std::tuple<Tensor, Tensor> mm_reduce(const Tensor& self, const Tensor& other, std::string_view reduce) {
  expect_one_device(self, {other}, "sparse.mm");
  const Tensor dense = other.cpu().requires_grad_(other.is_floating_point());
  const auto [out, positions] = at::_sparse_mm_reduce_impl(self.cpu(), dense, reduce);
  note_fallback("aten::_sparse_mm_reduce_impl", "it has no npu kernel");
  return {out.to(other.device()), positions.to(other.device())};
}

// How ATen's fallback writes a result back.
Tensor assign_sparse(const Tensor& result, const Tensor& out) {
  if (out.is_sparse()) {
    Tensor written = out;
    return assign(written, result.to(out.device()));
  }
  return out.resize_as_sparse_(result).copy_(result);
}

TORCH_LIBRARY_IMPL(aten, SparsePrivateUse1, library) {
  library.impl("_coalesce", &coalesce);
  library.impl("_copy_from_and_resize", &assign_sparse);
  library.impl("_sparse_sum_backward", &sum_backward);
  library.impl("add.out", &add_out);
  library.impl("addmm", &addmm);
  library.impl("addmm.out", &addmm_out);
  library.impl("mul.out", &mul_out);
  library.impl("sparse_mask", &sparse_mask);
  register_remaining_ops(library, c10::DispatchKey::SparseCPU, /*with_pointwise=*/true,
                         "_coalesced_ _dimI _dimV _indices _nnz _sparse_broadcast_to _sparse_coo_tensor_with_dims "
                         "_sparse_coo_tensor_with_dims_and_tensors _to_dense _to_sparse _to_sparse_csc _to_sparse_csr "
                         "_values any cat clone copy_ "
                         "copy_sparse_to_sparse_ dense_dim empty empty_like floor_divide floor_divide_ indices "
                         "is_coalesced mm mv narrow_copy "
                         "native_norm norm permute resize_as_sparse_ sparse_dim sparse_resize_ "
                         "sparse_resize_and_clear_ sum unsqueeze values "
                         "view_as_complex view_as_real zero_ zeros");
}

TORCH_LIBRARY_IMPL(aten, SparseCsrPrivateUse1, library) {
  library.impl("_copy_from_and_resize", &assign_sparse);
  library.impl("_sparse_mm_reduce_impl", &mm_reduce);
  register_remaining_ops(library, c10::DispatchKey::SparseCsrCPU, /*with_pointwise=*/true,
                         "_nnz _to_dense _to_sparse ccol_indices clone col_indices copy_ crow_indices dense_dim empty "
                         "empty_like fill_ resize_ "
                         "resize_as_sparse_ row_indices select select_copy sparse_dim sum values zero_",
                         /*not_portable=*/"add.Tensor add_.Tensor add.out mul.Tensor mul_.Tensor mul.out");
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  for (const char* op : {"_to_sparse", "_to_sparse.sparse_dim", "_to_sparse_csr", "_to_sparse_csc"})
    borrow_dense(library, op);
}

}  // namespace
}  // namespace npu::kernels
