#include "ops/kernels/reduction.h"

#include "generated/reduction.h"

namespace npu::kernels {

Tensor var_correction(const Tensor& self, at::OptionalIntArrayRef dim, const std::optional<at::Scalar>& correction,
                      bool keepdim) {
  TORCH_CHECK(self.is_floating_point() || self.is_complex(),
              "std and var only support floating point and complex dtypes");
  const double wanted = correction.value_or(1).toDouble();
  const auto whole = static_cast<int64_t>(wanted);
  const bool fractional = static_cast<double>(whole) != wanted;
  const Tensor out = reduced(self, dim, keepdim, real_dtype(self));
  NPU_LAUNCH(aclnnVarCorrection, self, reduced_dims(self, dim), fractional ? int64_t{0} : whole, keepdim, Out(out));
  if (!fractional || out.numel() == 0) return out;
  const auto count = static_cast<double>(self.numel() / out.numel());
  return out.mul_(count / std::max(count - wanted, 0.0));
}

std::tuple<Tensor, Tensor> var_mean_correction(const Tensor& self, at::OptionalIntArrayRef dim,
                                               const std::optional<at::Scalar>& correction, bool keepdim) {
  return {var_correction(self, dim, correction, keepdim), at::mean(self, dim, keepdim)};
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
