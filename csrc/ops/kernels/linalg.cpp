#include "ops/kernels/linalg.h"

#include "generated/linalg.h"

namespace npu::kernels {
namespace {

Tensor all_finite(const Tensor& matrices) {
  return matrices.isfinite().flatten(-2).all(-1);
}

Tensor with_batch(const Tensor& matrices, c10::IntArrayRef batch) {
  std::vector<int64_t> sizes = batch.vec();
  sizes.insert(sizes.end(), {matrices.size(-2), matrices.size(-1)});
  return matrices.expand(sizes);
}

c10::DimVector common_batch(const Tensor& a, const Tensor& b) {
  return at::infer_size_dimvector(a.sizes().slice(0, a.dim() - 2), b.sizes().slice(0, b.dim() - 2));
}

// Turns the lower triangle of each matrix into its Cholesky factor, and says in `info` where that broke down.
void factorize_by_columns(const Tensor& matrices, const Tensor& info) {
  info.zero_();
  for (int64_t j = 0; j < matrices.size(-1); ++j) {
    const Tensor column = matrices.select(-1, j).slice(-1, j), below = column.slice(-1, 1);
    const Tensor pivot = at::real(column.select(-1, 0));
    info.masked_fill_(info.eq(0) & ~pivot.gt(0), j + 1);
    column.div_(pivot.sqrt().unsqueeze(-1));
    matrices.slice(-2, j + 1).slice(-1, j + 1).sub_(below.unsqueeze(-1) * below.conj().unsqueeze(-2));
  }
  matrices.tril_();
}

// The position of a pivot so small that other rounding could have made it negative, or 0.
Tensor doubtful_pivot(const Tensor& matrices, const Tensor& factors) {
  const auto diagonal = [](const Tensor& tensor) { return at::real(tensor.diagonal(0, -2, -1)); };
  const auto [share, position] = (diagonal(factors).square() / diagonal(matrices)).min(-1);
  const double half_the_digits = share.dtype() == at::kDouble ? 0x1p-26 : 0x1p-12;
  return (position + 1) * share.lt(half_the_digits);
}

// Between each row of `x1` and each row of `x2`.
Tensor differences(const Tensor& x1, const Tensor& x2) {
  return widened(x1).unsqueeze(-2) - widened(x2).unsqueeze(-3);
}

// The derivative of each distance with respect to each difference.
Tensor distance_slopes(const Tensor& difference, const Tensor& distance, double p) {
  if (p == 1) return difference.sign();
  if (std::isinf(p)) return difference.sign() * difference.abs().to(distance.dtype()).eq(distance);
  const Tensor slopes = (difference.abs() / distance).pow_(p - 1).mul_(difference.sign());
  return at::where(difference.eq(0) | distance.eq(0), 0, slopes);
}

Tensor upper_triangle(const Tensor& rows) {
  return at::ones({rows.size(0), rows.size(0)}, rows.options().dtype(at::kBool)).triu_(1);
}

}  // namespace

// The operator does not say where a factorisation broke down, and `info` has to. So when it fails, or gives numbers
// that are not finite, the work is done again by columns. A failure that the input does not explain is an error.
void linalg_cholesky_ex(const Tensor& self, bool upper, bool check_errors, const Tensor& factor, const Tensor& info) {
  const Tensor result = like(self);
  std::exception_ptr failure;
  bool done = false;
  try {
    NPU_LAUNCH(aclnnLinalgCholesky, self, upper, Out(result));
    done = true;
  } catch (const LaunchError& error) {
    if (error.refused()) throw;
    failure = std::current_exception();
  }
  if (done && result.isfinite().all().item<bool>()) {
    info.zero_();
  } else {
    factorize_by_columns(upper ? result.copy_(self).mT() : result.copy_(self), info);
    if (failure && self.numel() && !info.any().item<bool>()) info.copy_(doubtful_pivot(self, result));
    if (failure && !info.any().item<bool>()) std::rethrow_exception(failure);
  }
  factor.copy_(result);
  if (check_errors) at::_linalg_check_errors(info, "linalg.cholesky_ex", self.dim() == 2);
}

// `info` is 1, rather than the position of the zero pivot, for a singular matrix.
void linalg_inv_ex(const Tensor& a, bool check_errors, const Tensor& inverse, const Tensor& info) {
  const Tensor was_finite = all_finite(a);
  NPU_LAUNCH(aclnnInverse, a, Out(inverse));
  info.copy_(was_finite & ~all_finite(inverse));
  if (check_errors) at::_linalg_check_errors(info, "linalg.inv_ex", a.dim() == 2);
}

Tensor linalg_solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left, bool unitriangular) {
  at::native::checkInputsSolver(a, b, left, "linalg.solve_triangular");
  const c10::DimVector batch = common_batch(a, b);
  const Tensor out = like(with_batch(b, batch).mT(), a.scalar_type()).mT();
  // X A = B is solved as its transpose.
  const auto turned = [&](const Tensor& matrices) { return left ? matrices : matrices.mT(); };
  NPU_LAUNCH(aclnnTriangularSolve, turned(b.to(a.dtype())), turned(a), upper == left, false, unitriangular,
             Out(turned(out)), Out(like(with_batch(a, batch))));
  return out;
}

Tensor cholesky_solve_helper(const Tensor& self, const Tensor& factor, bool upper) {
  const Tensor lower = upper ? factor.mH() : factor;
  return at::linalg_solve_triangular(lower.mH(), at::linalg_solve_triangular(lower, self, false), true);
}

Tensor cdist_forward(const Tensor& x1, const Tensor& x2, double p, std::optional<int64_t> compute_mode) {
  TORCH_CHECK(x1.dim() >= 2 && x2.dim() >= 2, "cdist only supports at least 2D tensors");
  expect_same_dtype(x1, {x2});
  TORCH_CHECK(x1.size(-1) == x2.size(-1), "X1 and X2 must have the same number of columns. X1: ", x1.size(-1),
              " X2: ", x2.size(-1));
  TORCH_CHECK(p >= 0, "cdist only supports non-negative p values");
  if (float_would_narrow(p, x1)) return differences(x1, x2).abs_().pow_(p).sum(-1).pow_(1 / p).contiguous();
  constexpr int64_t kNeverByMatmul = 2;
  c10::DimVector sizes = common_batch(x1, x2);
  sizes.append({x1.size(-2), x2.size(-2)});
  const Tensor out = shaped(sizes, x1);
  NPU_LAUNCH(aclnnCdist, x1, x2, static_cast<float>(p), p == 2 ? kNeverByMatmul : compute_mode.value_or(0), Out(out));
  return out;
}

// torch_npu avoids the operator as imprecise for p up to 2 and for infinity.
Tensor cdist_backward(const Tensor& grad, const Tensor& x1, const Tensor& x2, double p, const Tensor& cdist) {
  const c10::DimVector batch = common_batch(x1, x2);
  const Tensor first = with_batch(x1, batch), second = with_batch(x2, batch), out = like(first);
  if (p == 0) return out.zero_();
  const auto launch = [&] {
    NPU_LAUNCH(aclnnCdistBackward, grad, first, second, cdist, static_cast<float>(p), Out(out));
  };
  if (p > 2 && std::isfinite(p) && !float_would_narrow(p, x1) && attempt(launch)) return out;
  return out.copy_((distance_slopes(differences(first, second), cdist.unsqueeze(-1), p) * grad.unsqueeze(-1)).sum(-2));
}

// pdist is the upper triangle of the cdist of the rows with themselves.
Tensor pdist_forward(const Tensor& self, double p) {
  if (float_would_narrow(p, self)) return cdist_forward(self, self, p, {}).masked_select(upper_triangle(self));
  const Tensor out = shaped({self.size(0) * (self.size(0) - 1) / 2}, self);
  NPU_LAUNCH(aclnnPdist, self, static_cast<float>(p), Out(out));
  return out;
}

Tensor pdist_backward(const Tensor& grad, const Tensor& self, double p, const Tensor& pdist) {
  const Tensor upper = upper_triangle(self);
  const auto symmetric = [&](const Tensor& condensed) {
    const Tensor half = at::zeros(upper.sizes(), self.options()).masked_scatter_(upper, condensed);
    return half + half.t();
  };
  return at::_cdist_backward(symmetric(grad), self, self, p, symmetric(pdist));
}

}  // namespace npu::kernels
