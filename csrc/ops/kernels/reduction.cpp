#include "ops/kernels/reduction.h"

#include "generated/reduction.h"

namespace npu::kernels {
namespace {

// A variance or a standard deviation. The operators take only a whole correction, so for another they are
// given 0, and the result is scaled before it is rounded.
struct Spread {
  Spread(const Tensor& self, at::OptionalIntArrayRef dim, const std::optional<at::Scalar>& correction, bool keepdim)
      : wanted(correction.value_or(1).toDouble()),
        is_whole(std::trunc(wanted) == wanted && std::abs(wanted) < 0x1p62),
        whole(is_whole ? static_cast<int64_t>(wanted) : 0),
        dtype(self.scalar_type()),
        input(is_whole ? self : widened(self)),
        dims(reduced_dims(self, dim)),
        out(reduced(input, dim, keepdim, real_dtype(input))) {
    TORCH_CHECK(self.is_floating_point() || self.is_complex(),
                "std and var only support floating point and complex dtypes");
  }

  Tensor finish(bool root) const {
    if (!is_whole && out.numel()) {
      const auto count = static_cast<double>(input.numel() / out.numel());
      out.mul_(std::pow(count / std::max(count - wanted, 0.0), root ? 0.5 : 1));
    }
    return out.to(c10::toRealValueType(dtype));
  }

  double wanted;
  bool is_whole;
  int64_t whole;
  at::ScalarType dtype;
  Tensor input;
  c10::DimVector dims;
  Tensor out;
};

}  // namespace

Tensor var_correction(const Tensor& self, at::OptionalIntArrayRef dim, const std::optional<at::Scalar>& correction,
                      bool keepdim) {
  const Spread spread(self, dim, correction, keepdim);
  NPU_LAUNCH(aclnnVarCorrection, spread.input, spread.dims, spread.whole, keepdim, Out(spread.out));
  return spread.finish(/*root=*/false);
}

Tensor std_correction(const Tensor& self, at::OptionalIntArrayRef dim, const std::optional<at::Scalar>& correction,
                      bool keepdim) {
  const Spread spread(self, dim, correction, keepdim);
  NPU_LAUNCH(aclnnStd, spread.input, spread.dims, spread.whole, keepdim, Out(spread.out));
  return spread.finish(/*root=*/true);
}

std::tuple<Tensor, Tensor> var_mean_correction(const Tensor& self, at::OptionalIntArrayRef dim,
                                               const std::optional<at::Scalar>& correction, bool keepdim) {
  const Spread spread(self, dim, correction, keepdim);
  const Tensor mean = like(spread.out, spread.input.scalar_type());
  NPU_LAUNCH(aclnnVarMean, spread.input, spread.dims, spread.whole, keepdim, Out(spread.out), Out(mean));
  return {spread.finish(/*root=*/false), mean.to(self.dtype())};
}

std::tuple<Tensor, Tensor> std_mean_correction(const Tensor& self, at::OptionalIntArrayRef dim,
                                               const std::optional<at::Scalar>& correction, bool keepdim) {
  const Spread spread(self, dim, correction, keepdim);
  const Tensor mean = like(spread.out, spread.input.scalar_type());
  NPU_LAUNCH(aclnnStdMeanCorrection, spread.input, spread.dims, spread.whole, keepdim, Out(spread.out), Out(mean));
  return {spread.finish(/*root=*/true), mean.to(self.dtype())};
}

// A scan that doubles its reach at each step. Subtracting one maximum and summing would underflow on a wide range.
Tensor logcumsumexp(const Tensor& self, int64_t dim) {
  TORCH_CHECK(self.is_floating_point() || self.is_complex(), "logcumsumexp is not implemented for ",
              self.scalar_type());
  dim = at::maybe_wrap_dim(dim, self.dim());
  const Tensor sums = like(self, stats_dtype(self)).copy_(self);
  for (int64_t reach = 1; self.dim() > 0 && reach < self.size(dim); reach *= 2) {
    const Tensor later = sums.slice(dim, reach);
    later.copy_(at::logaddexp(later, sums.slice(dim, 0, -reach)));
  }
  return sums.to(self.dtype());
}

}  // namespace npu::kernels
