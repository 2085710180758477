# Linear algebra and distances. aclnn has no LU or eigendecomposition, so what needs one falls back.
linalg_cross: aclnnLinalgCross(self, other, at::maybe_wrap_dim(dim, self.dim()), out)
linalg_cholesky_ex: manual
linalg_inv_ex: manual
linalg_qr: aclnnLinalgQr(A, qr_mode(mode), out0, out1)
_linalg_svd:
  compute_uv: aclnnSvd(A, full_matrices, true, out1, out0, Out(out2.mT()))
  else: aclnnSvd(A, full_matrices, false, out1, out0, out2)
triangular_solve: aclnnTriangularSolve(self, A, upper, transpose, unitriangular, out0, out1)
linalg_solve_triangular: manual
cholesky:
  self.numel() == 0: return like(self)
  else: return at::linalg_cholesky(self, upper)
cholesky.out: write_cast(out, at::cholesky(self, upper))
_cholesky_solve_helper: manual
cholesky_inverse:
  at::native::squareCheckInputs(self, "cholesky_inverse");
  return at::cholesky_solve(at::eye(self.size(-1), self.options()).expand_as(self), self, upper)
cholesky_inverse.out: write_cast(out, at::cholesky_inverse(self, upper))

_cdist_forward: manual
_cdist_backward: manual
_pdist_forward: manual
_pdist_backward: manual
