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

}  // namespace

// The operator does not say where a factorisation broke down, and `info` has to, so such input goes to the CPU.
void linalg_cholesky_ex(const Tensor& self, bool upper, bool, const Tensor& factor, const Tensor& info) {
  const Tensor result = like(self);
  try {
    NPU_LAUNCH(aclnnLinalgCholesky, self, upper, Out(result));
  } catch (const LaunchError& error) {
    refuse(error.msg());
  }
  if (!result.isfinite().all().item<bool>()) refuse("the input is not positive-definite");
  factor.copy_(result);
  info.zero_();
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
  if (!left) return at::linalg_solve_triangular(a.mT(), b.mT(), !upper, true, unitriangular).mT();
  const c10::DimVector batch = common_batch(a, b);
  const Tensor out = like(with_batch(b, batch).mT()).mT();
  NPU_LAUNCH(aclnnTriangularSolve, b, a, upper, false, unitriangular, Out(out), Out(like(with_batch(a, batch))));
  return out;
}

Tensor cholesky_solve_helper(const Tensor& self, const Tensor& factor, bool upper) {
  const Tensor lower = upper ? factor.mH() : factor;
  return at::linalg_solve_triangular(lower.mH(), at::linalg_solve_triangular(lower, self, false), true);
}

Tensor cdist_forward(const Tensor& x1, const Tensor& x2, double p, std::optional<int64_t> compute_mode) {
  TORCH_CHECK(x1.dim() >= 2 && x2.dim() >= 2, "cdist only supports at least 2D tensors");
  expect_same_dtype(x1, {x2});
  c10::DimVector sizes = common_batch(x1, x2);
  sizes.append({x1.size(-2), x2.size(-2)});
  const Tensor out = shaped(sizes, x1);
  NPU_LAUNCH(aclnnCdist, x1, x2, static_cast<float>(p), compute_mode.value_or(0), Out(out));
  return out;
}

Tensor cdist_backward(const Tensor& grad, const Tensor& x1, const Tensor& x2, double p, const Tensor& cdist) {
  const c10::DimVector batch = common_batch(x1, x2);
  const Tensor first = with_batch(x1, batch), out = like(first);
  NPU_LAUNCH(aclnnCdistBackward, grad, first, with_batch(x2, batch), cdist, static_cast<float>(p), Out(out));
  return out;
}

// pdist is the upper triangle of the cdist of the rows with themselves.
Tensor pdist_backward(const Tensor& grad, const Tensor& self, double p, const Tensor& pdist) {
  const int64_t rows = self.size(0);
  const Tensor upper = at::ones({rows, rows}, self.options().dtype(at::kBool)).triu_(1);
  const auto symmetric = [&](const Tensor& condensed) {
    const Tensor half = at::zeros({rows, rows}, self.options()).masked_scatter_(upper, condensed);
    return half + half.t();
  };
  return at::_cdist_backward(symmetric(grad), self, self, p, symmetric(pdist));
}

}  // namespace npu::kernels
