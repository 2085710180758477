# Norms. As with CUDA, layer and batch norm keep the statistics of half-precision input in float32.
native_layer_norm: manual
native_layer_norm_backward: manual
native_group_norm:
  out0 = image_like(input); out1 = shaped({N, group}, input, parameter_dtype(input, weight)); out2 = like(out1);
  aclnnGroupNorm(input, weight, bias, N, C, HxW, group, eps, out0, out1, out2)
native_group_norm_backward:
  if (output_mask[0]) out0 = image_like(input); out1 = per_channel(input, weight, output_mask[1]);
  out2 = per_channel(input, weight, output_mask[2]);
  aclnnGroupNormBackward(grad_out, input, mean, rstd, weight, N, C, HxW, group, output_mask, out0, out1, out2)

native_batch_norm:
  out0 = image_like(input); out1 = channel_stats(input); out2 = channel_stats(input);
  aclnnBatchNorm(input, weight, bias, Out(running_mean), Out(running_var), training, momentum, eps, out0, out1, out2)
native_batch_norm_backward: manual
_native_batch_norm_legit:
  return at::native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)
_native_batch_norm_legit.no_stats: return at::native_batch_norm(input, weight, bias, {}, {}, training, momentum, eps)
_batch_norm_with_update:
  return std::tuple_cat(at::native_batch_norm(input, weight, bias, running_mean, running_var, true, momentum, eps),
  std::tuple(shaped({0}, input, at::kByte)))
batch_norm_backward:
  return at::native_batch_norm_backward(grad_out, input, weight, running_mean, running_var, save_mean, save_var, update,
  eps, output_mask)

# The steps of SyncBatchNorm.
batch_norm_stats: out0 = channel_stats(input); out1 = channel_stats(input); aclnnBatchNormStats(input, eps, out0, out1)
batch_norm_gather_stats_with_counts:
  out0 = channel_stats(input); out1 = channel_stats(input);
  aclnnBatchNormGatherStatsWithCounts(input, mean, invstd, Out(running_mean), Out(running_var), momentum, eps, counts,
  out0, out1)
batch_norm_gather_stats:
  return at::batch_norm_gather_stats_with_counts(input, mean, invstd, running_mean, running_var, momentum, eps,
  at::full({mean.size(0)}, count, mean.options()))
batch_norm_elemt: out = image_like(input); aclnnBatchNormElemt(input, weight, bias, mean, invstd, eps, out)
batch_norm_backward_reduce:
  out0 = channel_stats(input); out1 = channel_stats(input);
  out2 = per_channel(input, weight, weight_g); out3 = per_channel(input, weight, bias_g);
  aclnnBatchNormReduceBackward(grad_out, input, mean, invstd, weight, input_g, weight_g, bias_g, out0, out1, out2, out3)
batch_norm_backward_elemt:
  out = image_like(input);
  aclnnBatchNormElemtBackward(grad_out, input, mean, invstd, weight, sum_dy, sum_dy_xmu, count, out)

_weight_norm_interface: out1 = at::norm_except_dim(widened(v), 2, dim); out0 = (v * (g / out1)).to(v.dtype())
_weight_norm_interface_backward:
  const auto [grad_v, grad_g] =
  at::_weight_norm_differentiable_backward(widened(grad_w), widened(saved_v), widened(saved_g), saved_norms, dim);
  return {grad_v.to(saved_v.dtype()), grad_g.to(saved_g.dtype())}
