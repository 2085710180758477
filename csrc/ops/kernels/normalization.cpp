#include "generated/normalization.h"

#include <ATen/native/layer_norm.h>

namespace npu::kernels {

std::tuple<Tensor, Tensor, Tensor> native_layer_norm(const Tensor& input, c10::IntArrayRef normalized_shape,
                                                     OptionalTensor weight, OptionalTensor bias, double eps) {
  at::native::_check_layer_norm_inputs(input, normalized_shape, weight.value_or(Tensor()), bias.value_or(Tensor()));
  c10::DimVector stats_shape(input.sizes());
  std::fill(stats_shape.end() - normalized_shape.size(), stats_shape.end(), 1);
  const Tensor out = like(input), mean = shaped(stats_shape, input, stats_dtype(input)), rstd = like(mean);
  NPU_LAUNCH(aclnnLayerNorm, input, normalized_shape, weight, bias, eps, Out(out), Out(mean), Out(rstd));
  return {out, mean, rstd};
}

}  // namespace npu::kernels
