# Matrix products.
mm: expect_same_dtype(self, {mat2}); aclnnMm(self, mat2, out, kKeepDtype)
bmm: expect_same_dtype(self, {mat2}); aclnnBatchMatMul(self, mat2, out, kKeepDtype)
addmm: aclnnAddmm(self, mat1, mat2, beta, alpha, out, kKeepDtype)
addmv: aclnnAddmv(self, mat, vec, alpha, beta, out, kKeepDtype)
baddbmm: expect_same_dtype(batch1, {batch2}); aclnnBaddbmm(self, batch1, batch2, beta, alpha, out, kKeepDtype)
# ATen writes `out` before it has read every operand of these two, which may share its memory.
baddbmm.out: write_output(Form::kOut, out, at::baddbmm(self, batch1, batch2, beta, alpha))
linear.out: write_output(Form::kOut, out, at::linear(input, weight, bias))
addbmm:
  TORCH_CHECK(batch1.dim() == 3 && batch2.dim() == 3, "batch1 and batch2 must be 3D tensors");
  expect_same_dtype(self, {batch1, batch2}); out = shaped({batch1.size(1), batch2.size(2)}, self);
  aclnnAddbmm(self, batch1, batch2, beta, alpha, out, kKeepDtype)
addbmm_: const Tensor sum = at::addbmm(self, batch1, batch2, beta, alpha); self.resize_as_(sum).copy_(sum)
dot:
  TORCH_CHECK(self.dim() == 1 && tensor.dim() == 1, "1D tensors expected, but got ", self.dim(), "D and ", tensor.dim(), "D tensors");
  TORCH_CHECK(self.numel() == tensor.numel(), "inconsistent tensor size, expected tensors of as many elements, but got ",
  self.numel(), " and ", tensor.numel());
  expect_same_dtype(self, {tensor}); out = shaped({}, self); aclnnDot(self, tensor, out)
vdot: return at::dot(self.conj(), other)
_addmm_activation:
  use_gelu: out.copy_(at::gelu(at::addmm(self, mat1, mat2, beta, alpha)))
  else: out.copy_(at::addmm(self, mat1, mat2, beta, alpha).relu_())
