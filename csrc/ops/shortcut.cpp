#include "ops/shortcut.h"

namespace npu {

bool Alike::admits(const at::Tensor& tensor) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (impl.is_wrapped_number()) return impl.is_cpu() && (impl.dtype() == at::kDouble || impl.dtype() == at::kLong);
  if (!tensor.is_privateuseone() || !impl.is_contiguous()) return false;
  // Whether two views of one storage overlap is for the meta function to say.
  if (out_ && !tensor.is_same(*out_) && tensor.is_alias_of(*out_)) return false;
  if (model_) {
    return impl.dtype() == model_->dtype() && impl.device() == model_->device() &&
           std::ranges::equal(impl.sizes(), model_->sizes(), std::equal_to<int64_t>());
  }
  model_ = &tensor;
  return c10::isFloatingType(tensor.scalar_type());
}

}  // namespace npu
