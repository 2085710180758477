// The steps of SyncBatchNorm. ATen has CUDA kernels alone for these, so they are composed.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

c10::DimVector all_but_channels(In x) {
  c10::DimVector dims{0};
  for (int64_t d = 2; d < x.dim(); ++d) dims.push_back(d);
  return dims;
}

at::Tensor per_channel(In vector, In x) {
  c10::DimVector shape(x.dim(), 1);
  shape[1] = x.size(1);
  return wide(vector).reshape(shape);
}

void stats(In x, double eps, Out mean, Out rstd) {
  const auto [variance, average] = at::var_mean(wide(x), all_but_channels(x), Value(0));
  store({mean, rstd}, std::tuple(average, (variance + eps).rsqrt()));
}

void sums(In x, Out sum, Out square_sum) {
  store({sum, square_sum}, std::tuple(wide(x).sum(all_but_channels(x)), wide(x).square().sum(all_but_channels(x))));
}

// Each row of the statistics comes from one rank, and covers `counts` of that rank's elements.
void combine(In means, In variances, In counts, In running_mean, In running_variance, double momentum, double eps,
             Out mean, Out rstd) {
  const at::Tensor weights = counts.to(means.dtype()).reshape({means.size(0), -1});
  const at::Tensor total = weights.sum(0);
  const at::Tensor average = (means * weights).sum(0) / total;
  const at::Tensor squares = ((variances + (means - average).square()) * weights).sum(0);
  store({mean, rstd}, std::tuple(average, (squares / total + eps).rsqrt()));
  if (running_mean.defined()) store(running_mean, wide(running_mean).lerp(average, momentum));
  if (running_variance.defined()) store(running_variance, wide(running_variance).lerp(squares / (total - 1), momentum));
}

void gather_stats(In, In means, In rstds, OptionalInOut running_mean, OptionalInOut running_variance, double momentum,
                  double eps, In counts, Out mean, Out rstd) {
  combine(wide(means), wide(rstds).pow(-2) - eps, counts, running_mean, running_variance, momentum, eps, mean, rstd);
}

void gather_sums(In sums, In square_sums, In counts, OptionalInOut running_mean, OptionalInOut running_variance,
                 float momentum, float eps, Out mean, Out rstd) {
  const at::Tensor sizes = counts.reshape({sums.size(0), -1}).clamp_min(1);
  const at::Tensor means = wide(sums) / sizes;
  combine(means, wide(square_sums) / sizes - means.square(), counts, running_mean, running_variance, momentum, eps,
          mean, rstd);
}

void normalize(In x, OptionalIn weight, OptionalIn bias, In mean, In rstd, double, Out y) {
  const at::Tensor result = (wide(x) - per_channel(mean, x)) * per_channel(rstd, x);
  if (weight.defined()) result.mul_(per_channel(weight, x));
  store(y, bias.defined() ? result.add_(per_channel(bias, x)) : result);
}

void backward_reduce(In dy, In x, In mean, In rstd, OptionalIn, bool, bool, bool, OptionalOut sum_dy,
                     OptionalOut sum_dy_xmu, OptionalOut dweight, OptionalOut dbias) {
  const at::Tensor plain = wide(dy).sum(all_but_channels(x));
  const at::Tensor centred = (wide(dy) * (wide(x) - per_channel(mean, x))).sum(all_but_channels(x));
  store({sum_dy, sum_dy_xmu, dweight, dbias}, std::tuple(plain, centred, centred * rstd, plain));
}

void backward(In dy, In x, In mean, In rstd, OptionalIn weight, In sum_dy, In sum_dy_xmu, In counts, Out dx) {
  const at::Tensor total = counts.sum();
  const at::Tensor slope = per_channel(sum_dy_xmu * rstd * rstd / total, x);
  const at::Tensor result = wide(dy) - per_channel(sum_dy / total, x) - (wide(x) - per_channel(mean, x)) * slope;
  store(dx, result * per_channel(weight.defined() ? rstd * weight : rstd, x));
}

}  // namespace

SIM_OP(aclnnBatchNormStats, any_shape, stats);
SIM_OP(aclnnBatchNormReduce, any_shape, sums);
SIM_OP(aclnnBatchNormGatherStatsWithCounts, any_shape, gather_stats);
SIM_OP(aclnnSyncBatchNormGatherStats, any_shape, gather_sums);
SIM_OP(aclnnBatchNormElemt, any_shape, normalize);
SIM_OP(aclnnBatchNormReduceBackward, any_shape, backward_reduce);
SIM_OP(aclnnBatchNormElemtBackward, any_shape, backward);

}  // namespace npusim
