#include "ops/shortcut.h"

namespace npu {

namespace {

bool is_alike(const c10::TensorImpl& tensor, const c10::TensorImpl& model) {
  const c10::IntArrayRef sizes = tensor.sizes();
  const c10::IntArrayRef wanted = model.sizes();
  if (tensor.dtype() != model.dtype() || tensor.device() != model.device() || sizes.size() != wanted.size())
    return false;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] != wanted[d]) return false;
  }
  return true;
}

}  // namespace

bool Alike::admits(const at::Tensor& tensor) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (impl.is_wrapped_number()) {
    has_number_ = true;
    return impl.is_cpu() && (impl.dtype() == at::kDouble || impl.dtype() == at::kLong);
  }
  if (!impl.is_privateuseone() || !impl.is_contiguous()) return false;
  // Whether two views of one storage overlap is for the meta function to say.
  if (out_ && !tensor.is_same(*out_) && tensor.is_alias_of(*out_)) return false;
  if (model_) return is_alike(impl, *model_->unsafeGetTensorImpl());
  model_ = &tensor;
  return c10::isFloatingType(tensor.scalar_type());
}

bool Alike::admits(const at::Scalar& number) const {
  return number.isIntegral(false) && number.equal(1);
}

}  // namespace npu
