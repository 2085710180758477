# Random numbers. Each launch takes the next seed and offset of the generator.
uniform_: manual
normal_: manual
normal.Tensor_float: return like(mean).normal_(0, std, generator).add_(mean)
normal.Tensor_float_out: write_cast(out, at::normal(mean, std, generator))
normal.float_Tensor: return at::normal(at::full({}, mean, std.options()), std, generator)
normal.float_Tensor_out: write_cast(out, at::normal(mean, std, generator))
normal.Tensor_Tensor: manual
normal.Tensor_Tensor_out: write_cast(out, at::normal(mean, std, generator))
random_: manual
random_.from: manual
random_.to: return self.random_(0, to, generator)
bernoulli_.float: manual
bernoulli_.Tensor:
  is_captured(self): self.copy_(open_uniform(self, generator) < p)
  else: const Philox x = draw(generator, self); aclnnInplaceBernoulliTensor(self, p.to(self.device()), x.seed, x.offset)
bernoulli.out: at::native::resize_output(out, self.sizes()); out.bernoulli_(self, generator)
randperm.generator_out:
  TORCH_CHECK(n >= 0, "n must be non-negative, got ", n); at::native::check_supported_max_int_with_precision(n, out);
  if (is_captured(out.resize_({n}))) return out.copy_(open_uniform(out, generator).argsort());
  const Philox x = draw(generator, out); aclnnRandperm(n, x.seed, x.offset, out)
multinomial: manual

cauchy_:
  TORCH_CHECK(sigma > 0, "cauchy_ expects sigma > 0.0, but found sigma=", sigma);
  TORCH_CHECK(self.is_floating_point(), "Cauchy distribution is a continuous probability distribution");
  self.copy_(open_uniform(self, generator).sub_(0.5).mul_(M_PI).tan_().mul_(sigma).add_(median))
exponential_:
  TORCH_CHECK(lambd > 0, "exponential_ expects lambda > 0.0, but found lambda=", lambd);
  TORCH_CHECK(self.is_floating_point(), "Exponential distribution is a continuous probability distribution");
  self.copy_(open_uniform(self, generator).log_().div_(-lambd))
geometric_:
  TORCH_CHECK(0 < p && p < 1, "geometric_ expects p to be in (0, 1), but got p=", p);
  self.copy_(open_uniform(self, generator).log_().div_(std::log1p(-p)).ceil_())
log_normal_:
  TORCH_CHECK(std > 0, "log_normal_ expects std > 0.0, but found std=", std);
  self.copy_(like(self, stats_dtype(self)).normal_(mean, std, generator).exp_())

native_dropout: manual
native_dropout_backward: return grad_output * mask * scale
rrelu_with_noise: manual
rrelu_with_noise.out: write_output(Form::kOut, out, at::rrelu_with_noise(self, noise, lower, upper, training, generator))
rrelu_with_noise_: self.copy_(at::rrelu_with_noise(self, noise, lower, upper, training, generator))
