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

// `count` results that have a value for each channel, as each of `given` must have.
Results for_channels(Call& call, In x, int count, std::initializer_list<at::Tensor> given = {}) {
  TORCH_CHECK(x.dim() >= 2, "the input needs a dimension of channels");
  for (In vector : given) expect_numel(call, vector, x.size(1));
  Results results;
  results.append(count, fractional(x.size(1)));
  return results;
}

// The two running statistics and the two of this batch.
Results gathered(Call& call, In first, In second, In counts) {
  expect_rank(call, first, 2, 2);
  expect_shape(call, second, first.sizes());
  if (counts.numel() != first.numel()) expect_numel(call, counts, first.size(0));
  return for_channels(call, first, 4);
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

void gather_sums(In sums, In square_sums, In counts, In running_mean, In running_variance, float momentum, float eps,
                 Out mean, Out rstd) {
  const at::Tensor sizes = counts.reshape({sums.size(0), -1}).clamp_min(1);
  const at::Tensor means = wide(sums) / sizes;
  combine(means, wide(square_sums) / sizes - means.square(), counts, running_mean, running_variance, momentum, eps,
          mean, rstd);
}

void normalize(In x, In weight, In bias, In mean, In rstd, Out y) {
  const at::Tensor result = (wide(x) - per_channel(mean, x)) * per_channel(rstd, x);
  if (weight.defined()) result.mul_(per_channel(weight, x));
  store(y, bias.defined() ? result.add_(per_channel(bias, x)) : result);
}

void backward_reduce(In dy, In x, In mean, In rstd, In sum_dy, In sum_dy_xmu, In dweight, In dbias) {
  const at::Tensor plain = wide(dy).sum(all_but_channels(x));
  const at::Tensor centred = (wide(dy) * (wide(x) - per_channel(mean, x))).sum(all_but_channels(x));
  store({sum_dy, sum_dy_xmu, dweight, dbias}, std::tuple(plain, centred, centred * rstd, plain));
}

void backward(In dy, In x, In mean, In rstd, In weight, In sum_dy, In sum_dy_xmu, In counts, Out dx) {
  const at::Tensor total = counts.sum();
  const at::Tensor slope = per_channel(wide(sum_dy_xmu) * rstd * rstd / total, x);
  const at::Tensor result = wide(dy) - per_channel(wide(sum_dy) / total, x) - (wide(x) - per_channel(mean, x)) * slope;
  store(dx, result * per_channel(weight.defined() ? wide(rstd) * weight : rstd, x));
}

Result normalized_result(Call& call, In x, std::initializer_list<at::Tensor> per_channel) {
  for_channels(call, x, 0, per_channel);
  return x;
}

Results gradient_sums(Call& call, In grad, In self, In mean, In rstd) {
  expect_shape(call, grad, self.sizes());
  return for_channels(call, self, 4, {mean, rstd});
}

}  // namespace

SIM_OP(aclnnBatchNormStats, (In self, double eps, Out mean, Out rstd), for_channels(call, self, 2),
       stats(self, eps, mean, rstd));
SIM_OP(aclnnBatchNormReduce, (In self, Out sum, Out square_sum), for_channels(call, self, 2),
       sums(self, sum, square_sum));
SIM_OP(aclnnBatchNormGatherStatsWithCounts,
       (In self, In means, In rstds, OptionalInOut running_mean, OptionalInOut running_var, double momentum, double eps,
        In counts, Out mean, Out rstd),
       gathered(call, means, rstds, counts),
       combine(wide(means), wide(rstds).pow(-2) - eps, counts, running_mean, running_var, momentum, eps, mean, rstd));
SIM_OP(aclnnSyncBatchNormGatherStats,
       (In sums, In square_sums, In counts, OptionalInOut running_mean, OptionalInOut running_var, float momentum,
        float eps, Out mean, Out rstd),
       gathered(call, sums, square_sums, counts),
       gather_sums(sums, square_sums, counts, running_mean, running_var, momentum, eps, mean, rstd));
SIM_OP(aclnnBatchNormElemt, (In self, OptionalIn weight, OptionalIn bias, In mean, In rstd, double eps, Out out),
       normalized_result(call, self, {weight, bias, mean, rstd}), normalize(self, weight, bias, mean, rstd, out));
SIM_OP(aclnnBatchNormReduceBackward,
       (In grad, In self, In mean, In rstd, OptionalIn weight, bool for_input, bool for_weight, bool for_bias,
        OptionalOut sum_dy, OptionalOut sum_dy_xmu, OptionalOut grad_weight, OptionalOut grad_bias),
       gradient_sums(call, grad, self, mean, rstd),
       backward_reduce(grad, self, mean, rstd, sum_dy, sum_dy_xmu, grad_weight, grad_bias));
SIM_OP(aclnnBatchNormElemtBackward,
       (In grad, In self, In mean, In rstd, OptionalIn weight, In sum_dy, In sum_dy_xmu, In counts, Out grad_input),
       gradient(call, self, grad, normalized_result(call, self, {mean, rstd, weight, sum_dy, sum_dy_xmu}).sizes),
       backward(grad, self, mean, rstd, weight, sum_dy, sum_dy_xmu, counts, grad_input));

}  // namespace npusim
