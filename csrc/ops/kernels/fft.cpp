// aclnn has one transform: real input, one dimension, half the spectrum. The others follow by linearity and symmetry.
#include "generated/fft.h"

namespace npu::kernels {
namespace {

Tensor half_spectrum(const Tensor& real, int64_t dim) {
  constexpr int64_t kUnscaled = 1;
  c10::DimVector sizes(real.sizes());
  sizes[dim] = sizes[dim] / 2 + 1;
  sizes.push_back(2);
  const Tensor out = shaped(sizes, real);
  NPU_LAUNCH(aclRfft1D, real, real.size(dim), dim, kUnscaled, Out(out));
  return at::view_as_complex(out);
}

// The spectrum of `length` real numbers is its own conjugate, mirrored.
Tensor mirrored(const Tensor& half, int64_t dim, int64_t length) {
  return at::cat({half.slice(dim, 0, length / 2 + 1), half.slice(dim, 1, (length + 1) / 2).flip(dim).conj()}, dim);
}

Tensor transform(Tensor x, c10::IntArrayRef dims, bool forward) {
  if (!forward) x = x.conj().resolve_conj();
  for (const int64_t dim : dims) {
    const auto spectrum = [&](const Tensor& part) { return mirrored(half_spectrum(part, dim), dim, x.size(dim)); };
    x = spectrum(at::real(x)).add_(spectrum(at::imag(x)), c10::complex<double>(0, 1));
  }
  return forward ? x : x.conj().resolve_conj();
}

// The CPU and CUDA lay a result out with the transformed dimensions last, and otherwise in the order of the input's.
// They sort all the transformed ones but the last `fixed`.
c10::DimVector layout(const Tensor& input, c10::IntArrayRef dims, int64_t fixed) {
  c10::DimVector order;
  for (int64_t d = 0; d < input.dim(); ++d) {
    if (!std::ranges::count(dims, d)) order.push_back(d);
  }
  const auto outer_first = [&](int64_t a, int64_t b) { return input.stride(a) > input.stride(b); };
  std::stable_sort(order.begin(), order.end(), outer_first);
  order.append(dims.begin(), dims.end());
  std::stable_sort(order.end() - dims.size(), order.end() - fixed, outer_first);
  return order;
}

// `normalization` is 0 for none, 1 for the root of the signal's size, and 2 for the size.
Tensor normalized(const Tensor& result, c10::IntArrayRef signal, c10::IntArrayRef dims, int64_t normalization,
                  c10::IntArrayRef order) {
  double size = 1;
  for (const int64_t dim : dims) size *= static_cast<double>(signal[dim]);
  const Tensor out = at::empty_permuted(result.sizes(), order, result.options()).copy_(result);
  // Complex division would turn an infinity in one part into NaN in the other.
  (out.is_complex() ? at::view_as_real(out) : out).div_(std::pow(size, static_cast<double>(normalization) / 2));
  return out;
}

}  // namespace

Tensor fft_c2c(const Tensor& self, c10::IntArrayRef dim, int64_t normalization, bool forward) {
  return normalized(transform(self, dim, forward), self.sizes(), dim, normalization, layout(self, dim, 0));
}

Tensor fft_r2c(const Tensor& self, c10::IntArrayRef dim, int64_t normalization, bool onesided) {
  const Tensor half = half_spectrum(self, dim.back());
  const Tensor last = onesided ? half : mirrored(half, dim.back(), self.size(dim.back()));
  return normalized(transform(last, dim.slice(0, dim.size() - 1), true), self.sizes(), dim, normalization,
                    layout(self, dim, 1));
}

Tensor fft_c2r(const Tensor& self, c10::IntArrayRef dim, int64_t normalization, int64_t last_dim_size) {
  const Tensor half = dim.size() > 1 ? fft_c2c(self, dim.slice(0, dim.size() - 1), 0, false) : self;
  const Tensor signal = at::real(transform(mirrored(half, dim.back(), last_dim_size), dim.back(), false));
  return normalized(signal, signal.sizes(), dim, normalization, layout(half, dim.back(), 1));
}

}  // namespace npu::kernels
