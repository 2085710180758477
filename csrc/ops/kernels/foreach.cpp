#include "ops/kernels/foreach.h"

#include <ATen/ops/_foreach_norm_compositeexplicitautograd_dispatch.h>

#include "generated/foreach.h"

namespace npu::kernels {

bool is_uniform(std::initializer_list<at::TensorList> lists, const at::Scalar& number) {
  const at::TensorList first = *lists.begin();
  if (first.empty() || number.isComplex() || number.isBoolean()) return false;
  const at::ScalarType dtype = first[0].scalar_type();
  if (dtype != at::kFloat && dtype != at::kHalf && dtype != at::kBFloat16) return false;
  const auto matches = [&](const Tensor& tensor, const Tensor& model) {
    return tensor.device() == first[0].device() && tensor.scalar_type() == dtype && tensor.layout() == at::kStrided &&
           tensor.sizes() == model.sizes() && tensor.is_non_overlapping_and_dense();
  };
  return std::ranges::all_of(lists, [&](at::TensorList list) { return std::ranges::equal(list, first, matches); });
}

bool is_uniform(std::initializer_list<at::TensorList> lists, c10::ArrayRef<at::Scalar> numbers) {
  const auto is_real = [](const at::Scalar& number) { return !number.isComplex() && !number.isBoolean(); };
  return numbers.size() == lists.begin()->size() && std::ranges::all_of(numbers, is_real) && is_uniform(lists);
}

std::vector<Tensor> empty_like_each(at::TensorList tensors) {
  std::vector<Tensor> outs;
  for (const Tensor& tensor : tensors) outs.push_back(new_tensor(tensor.sizes(), tensor.strides(), tensor.options()));
  return outs;
}

bool in_chunks(size_t count, c10::function_ref<void(size_t, size_t)> launch) {
  constexpr size_t kChunk = 12;  // the fewest that torch_npu passes to any of them
  for (size_t first = 0; first < count; first += kChunk) {
    try {
      launch(first, std::min(kChunk, count - first));
    } catch (const LaunchError& error) {
      if (first == 0 && error.refused()) return false;
      throw LaunchError(error.msg(), /*refused=*/false);
    }
  }
  return true;
}

std::vector<Tensor> foreach_norm_scalar(at::TensorList self, const at::Scalar& ord,
                                        std::optional<at::ScalarType> dtype) {
  std::vector<Tensor> out;
  // A card's operator has these two orders, and may take any other for 2.
  if (!dtype && is_uniform({self}, ord) && (ord.equal(1) || ord.equal(2))) {
    for (const Tensor& tensor : self) out.push_back(shaped({}, tensor));
    const auto launch = [&](size_t i, size_t n) {
      NPU_LAUNCH(aclnnForeachNorm, self.slice(i, n), ord, Out(at::TensorList(out).slice(i, n)));
    };
    if (in_chunks(self.size(), launch)) return out;
  }
  return at::compositeexplicitautograd::_foreach_norm(self, ord, dtype);
}

}  // namespace npu::kernels
