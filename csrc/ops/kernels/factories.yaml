# Ops that fill a tensor without reading it.
fill_.Scalar: manual
fill_.Tensor: manual
zero_: manual

arange.start_out: manual
range.out: manual
linspace.out: resize_for_steps(out, steps); aclnnLinspace(start, end, steps, out)
logspace.out: resize_for_steps(out, steps); aclnnLogSpace(start, end, steps, base, out)
eye.out: return at::eye_out(out, n, n)
eye.m_out:
  TORCH_CHECK(n >= 0, "n must be greater or equal to 0, got ", n);
  TORCH_CHECK(m >= 0, "m must be greater or equal to 0, got ", m);
  out.resize_({n, m}); aclnnEye(n, m, out)
tril_indices: return positions(at::ones({row, col}, at::kBool, layout, device, pin_memory).tril_(offset), dtype)
triu_indices: return positions(at::ones({row, col}, at::kBool, layout, device, pin_memory).triu_(offset), dtype)
_efficientzerotensor: manual
