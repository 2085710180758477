#include "generated/unary.h"

namespace npu::kernels {

Tensor angle(const Tensor& self) {
  const bool whole = at::isIntegralType(self.scalar_type(), /*includeBool=*/true);
  const Tensor out = self.is_complex()
                         ? like(self, c10::toRealValueType(self.scalar_type()))
                         : at::empty_like(self, whole ? c10::get_default_dtype_as_scalartype() : self.scalar_type());
  NPU_LAUNCH(aclnnAngleV2, self, Out(out));
  return out;
}

Tensor nan_to_num(const Tensor& self, std::optional<double> nan, std::optional<double> posinf,
                  std::optional<double> neginf) {
  if (self.is_complex()) return at::view_as_complex(at::nan_to_num(at::view_as_real(self), nan, posinf, neginf));
  if (!self.is_floating_point()) return self.clone();
  const double largest = AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, self.scalar_type(), "nan_to_num",
                                                         [] { return double{std::numeric_limits<scalar_t>::max()}; });
  const double zero = nan.value_or(0), high = posinf.value_or(largest), low = neginf.value_or(-largest);
  // The operator takes its replacements as float32.
  if (self.scalar_type() == at::kDouble) {
    return at::where(self.isnan(), zero, at::where(self.isposinf(), high, at::where(self.isneginf(), low, self)));
  }
  const Tensor out = at::empty_like(self);
  NPU_LAUNCH(aclnnNanToNum, self, static_cast<float>(zero), static_cast<float>(high), static_cast<float>(low),
             Out(out));
  return out;
}

}  // namespace npu::kernels
