// Linear algebra, distances and the Fourier transform.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

constexpr int64_t kNeverByMatmul = 2;

const char* qr_mode(int64_t mode) {
  TORCH_CHECK(mode >= 0 && mode <= 2, "there is no mode ", mode);
  constexpr const char* kNames[] = {"reduced", "complete", "r"};
  return kNames[mode];
}

const char* fft_norm(int64_t norm) {
  if (norm == 1) return "backward";
  return norm == 2 ? "forward" : "ortho";
}

Result square_matrices(In self) {
  TORCH_CHECK(self.dim() >= 2 && self.size(-1) == self.size(-2), "a tensor of shape ", self.sizes(),
              " does not hold square matrices");
  return self;
}

Results svd_results(In self, bool full, bool vectors) {
  const Ints batch = leading(self, 2);
  const int64_t m = self.size(-2), n = self.size(-1), k = std::min(m, n);
  return several(fractional(concat(batch, {k})), if_wanted(vectors, shaped(concat(batch, {m, full ? m : k}), self)),
                 if_wanted(vectors, shaped(concat(batch, {n, full ? n : k}), self)));
}

void svd(In self, bool full, bool vectors, Out s, Out u, Out v) {
  const auto [left, values, right] = at::_linalg_svd(wide(self), full, vectors);
  store(s, values);
  if (vectors) store({u, v}, std::tuple(left, right.mT()));
}

Shape distances(Call& call, In x1, In x2) {
  const Shape batch = at::infer_size_dimvector(leading(x1, 2), leading(x2, 2));
  expect_shape(call, x2, with_size(x2.sizes(), -1, x1.size(-1)));
  return concat(batch, {x1.size(-2), x2.size(-2)});
}

Result cdist_gradient(Call& call, In grad, In x1, In x2, In output) {
  const Shape sizes = distances(call, x1, x2);
  expect_shape(call, grad, sizes);
  expect_shape(call, output, sizes);
  return shaped(with_size(sizes, -1, x1.size(-1)), x1);
}

// ATen seeks the differences that equal the distance, and finds none once that is rounded to half precision.
// op-plugin's test of cdist's gradient shows that a card takes those that reach it.
at::Tensor farthest_gradient(In grad, In x1, In x2, In distances) {
  const at::Tensor differences = x1.unsqueeze(-2) - x2.unsqueeze(-3);
  return (grad.unsqueeze(-1) * differences.sign() * differences.abs().ge(distances.unsqueeze(-1))).sum(-2);
}

Results slogdet_results(In self) {
  square_matrices(self);
  return several(shaped(leading(self, 2), self), fractional(leading(self, 2)));
}

Result pdist_result(Call& call, In self) {
  expect_rank(call, self, 2, 2);
  return fractional({self.size(0) * (self.size(0) - 1) / 2});
}

Results stft_results(Call& call, In self, In window, int64_t n_fft, int64_t hop, int64_t win_length, bool onesided,
                     bool return_complex) {
  expect_rank(call, self, 1, 2);
  TORCH_CHECK(hop > 0 && win_length > 0 && win_length <= n_fft && n_fft <= self.size(-1), "n_fft ", n_fft,
              ", hop_length ", hop, " and win_length ", win_length, " do not suit a signal of ", self.size(-1));
  TORCH_CHECK(!onesided || !self.is_complex(), "a complex signal has no one-sided transform");
  expect_shape(call, window, win_length);
  const Shape sizes = concat(leading(self, 1), {onesided ? n_fft / 2 + 1 : n_fft, (self.size(-1) - n_fft) / hop + 1});
  return fractional(return_complex ? sizes : concat(sizes, {2}));
}

// With no window, ATen's would warn.
at::Tensor short_time_transform(In self, In window, int64_t n_fft, int64_t hop, int64_t win_length, bool normalized,
                                bool onesided, bool return_complex) {
  const at::Tensor weights =
      window.defined() ? window : at::ones({win_length}, c10::toRealValueType(self.scalar_type()));
  const at::Tensor spectrum =
      at::stft(self, n_fft, hop, win_length, weights, normalized, onesided, /*return_complex=*/true);
  return return_complex ? spectrum : at::view_as_real(spectrum);
}

}  // namespace

SIM_OP(aclnnInverse, (In self, Out out), square_matrices(self), store(out, std::get<0>(at::linalg_inv_ex(wide(self)))));
SIM_OP(aclnnLinalgCholesky, (In self, bool upper, Out out), square_matrices(self),
       store(out, at::linalg_cholesky(wide(self), upper)));
SIM_ATEN_OP(aclnnLinalgCross, (In self, In other, int64_t dim, Out out), linalg_cross, self, other, dim);
SIM_ATEN_OP(aclnnLinalgQr, (In self, int64_t mode, Out q, Out r), linalg_qr, self, qr_mode(mode));
SIM_OP(aclnnSlogdet, (In self, Out sign, Out logarithm), slogdet_results(self),
       store({sign, logarithm}, at::linalg_slogdet(wide(self))));
SIM_OP(aclnnSvd, (In self, bool full, bool vectors, Out s, Out u, Out v), svd_results(self, full, vectors),
       svd(self, full, vectors, s, u, v));
SIM_OP(aclnnTriangularSolve, (In self, In a, bool upper, bool transpose, bool unit, Out out, Copied<OptionalOut> copy),
       at::meta::triangular_solve(self, a, upper, transpose, unit),
       store(out,
             at::linalg_solve_triangular(wide(transpose ? a.mT() : a), wide(self), upper != transpose, true, unit));
       if (copy.defined() && copy.numel()) copy.copy_(a));

SIM_OP(aclnnCdist, (In x1, In x2, float p, int64_t mode, Out out), fractional(distances(call, x1, x2)),
       store(out, at::_cdist_forward(wide(x1), wide(x2), p, kNeverByMatmul)));
// Here an infinite order is written as -1.
SIM_OP(aclnnCdistBackward, (In grad, In x1, In x2, In output, float p, Out grad_input),
       cdist_gradient(call, grad, x1, x2, output),
       store(grad_input, p == -1 || std::isinf(p) ? farthest_gradient(wide(grad), wide(x1), wide(x2), output)
                                                  : at::_cdist_backward(wide(grad).contiguous(), wide(x1), wide(x2), p,
                                                                        wide(output).contiguous())));
SIM_OP(aclnnPdist, (In self, float p, Out out), pdist_result(call, self), store(out, at::pdist(wide(self), p)));
SIM_OP(aclRfft1D, (In self, int64_t n, int64_t dim, int64_t norm, Out out),
       fractional(concat(with_size(self.sizes(), dim, n / 2 + 1), {2})),
       store(out, at::view_as_real(at::fft_rfft(wide(self), n, dim, fft_norm(norm)))));
SIM_OP(aclStft,
       (In self, OptionalIn window, Out out, int64_t n_fft, int64_t hop, int64_t win_length, bool normalized,
        bool onesided, bool return_complex),
       stft_results(call, self, window, n_fft, hop, win_length, onesided, return_complex),
       store(out, short_time_transform(self, window, n_fft, hop, win_length, normalized, onesided, return_complex)));

}  // namespace npusim
