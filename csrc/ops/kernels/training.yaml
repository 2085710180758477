# Fused optimizers and loss scaling.
_amp_foreach_non_finite_check_and_unscale_: manual
_amp_update_scale_:
  aclnnAmpUpdateScale(self, growth_tracker, found_inf, scale_growth_factor, scale_backoff_factor, growth_interval, self,
  growth_tracker)
_fused_adamw_: manual
_fused_adamw_.tensor_lr:
  at::_fused_adamw_(self, grads, exp_avgs, exp_avg_sqs, max_exp_avg_sqs, state_steps, lr.item<double>(), beta1, beta2,
  weight_decay, eps, amsgrad, maximize, grad_scale, found_inf)
_fused_adam_: manual
_fused_adam_.tensor_lr:
  at::_fused_adam_(self, grads, exp_avgs, exp_avg_sqs, max_exp_avg_sqs, state_steps, lr.item<double>(), beta1, beta2,
  weight_decay, eps, amsgrad, maximize, grad_scale, found_inf)
_fused_sgd_: manual
_fused_sgd_.tensor_lr:
  at::_fused_sgd_(self, grads, momentum_buffer_list, weight_decay, momentum, lr.item<double>(), dampening, nesterov,
  maximize, is_first_step, grad_scale, found_inf)
