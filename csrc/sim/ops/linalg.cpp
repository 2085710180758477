// Linear algebra, distances and the Fourier transform.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

constexpr int64_t kNeverByMatmul = 2;

}  // namespace

// clang-format off
SIM_OP(aclnnInverse, same_shape, [](In a, Out y) { store(y, std::get<0>(at::linalg_inv_ex(wide(a)))); });
SIM_OP(aclnnLinalgCholesky, same_shape, [](In a, bool upper, Out y) { store(y, at::linalg_cholesky(wide(a), upper)); });
SIM_OP(aclnnLinalgCross, dry_run, [](In a, In b, int64_t dim, Out y) { SIM_ATEN(linalg_cross_out, y, a, b, dim); });
SIM_OP(aclnnLinalgQr, any_shape, [](In a, int64_t mode, Out q, Out r) {
  store({q, r}, at::linalg_qr(wide(a), mode == 0 ? "reduced" : mode == 1 ? "complete" : "r"));
});
SIM_OP(aclnnSlogdet, any_shape, [](In a, Out sign, Out logarithm) {
  store({sign, logarithm}, at::linalg_slogdet(wide(a)));
});
SIM_OP(aclnnSvd, any_shape, [](In a, bool full, bool vectors, Out s, Out u, Out v) {
  const auto [left, values, right] = at::_linalg_svd(wide(a), full, vectors);
  store({s, u, v}, std::tuple(values, left, vectors ? right.mT() : at::Tensor()));
});
SIM_OP(aclnnTriangularSolve, any_shape, [](In b, In a, bool upper, bool transpose, bool unit, Out x, Out copy) {
  const at::Tensor matrix = transpose ? a.mT() : a;
  store(x, at::linalg_solve_triangular(matrix, b, upper != transpose, true, unit));
  if (copy.numel()) copy.copy_(a);
});

SIM_OP(aclnnCdist, any_shape, [](In a, In b, float p, int64_t, Out y) {
  store(y, at::_cdist_forward(wide(a), wide(b), p, kNeverByMatmul));
});
SIM_OP(aclnnCdistBackward, any_shape, [](In dy, In a, In b, In y, float p, Out da) {
  store(da, at::_cdist_backward(wide(dy).contiguous(), wide(a), wide(b), p, wide(y).contiguous()));
});
SIM_OP(aclnnPdist, any_shape, [](In x, float p, Out y) { store(y, at::pdist(wide(x), p)); });
SIM_OP(aclRfft1D, any_shape, [](In x, int64_t n, int64_t dim, int64_t norm, Out y) {
  store(y, at::view_as_real(at::fft_rfft(wide(x), n, dim, norm == 1 ? "backward" : norm == 2 ? "forward" : "ortho")));
});
// clang-format on

}  // namespace npusim
