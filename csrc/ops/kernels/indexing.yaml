# Gathering and scattering.
gather:
  index.numel() == 0: out.zero_()
  else: aclnnGather(self, dim, index, out)
index.Tensor: manual
index_select: manual
index_select.out: expect_no_overlap(out, {self, index}); write_output(Form::kOut, out, self.index_select(dim, index))
take.out: expect_no_overlap(out, {self, index}); write_output(Form::kOut, out, self.take(index))
take: expect_long(index); out = shaped(index.sizes(), self); aclnnTake(self, index, out)

_index_put_impl_: manual
# This operator and aclnnScatterAdd may add into their first argument, so that is the output too.
index_add: out.copy_(self); aclnnIndexAdd(out, dim, index, source, alpha, out)
index_copy: aclnnIndexCopy(self, dim, index, source, out)
index_fill_.int_Scalar: expect_long(index); at::assert_no_overlap(self, index); aclnnInplaceIndexFill(self, dim, index, value)
index_fill_.int_Tensor: return self.index_fill_(dim, index, single(value, "index_fill_"))
index_reduce: manual
masked_fill_.Scalar: expect_mask(mask, self); aclnnInplaceMaskedFillScalar(self, mask, value)
masked_fill_.Tensor:
  value.device() != self.device() || value.dim() != 0: self.masked_fill_(mask, single(value, "masked_fill_"))
  else: expect_mask(mask, self); aclnnInplaceMaskedFillTensor(self, mask, value)
masked_scatter_: expect_mask(mask, self); expect_no_overlap(self, {}); aclnnInplaceMaskedScatter(self, mask, source)
put_: expect_long(index); expect_no_overlap(self, {index, source}); aclnnInplacePut(self, index, source, accumulate)

scatter.src: aclnnScatter(self, dim, index, src, reduction("none"), out)
scatter.value: aclnnScatterValue(self, dim, index, value, reduction("none"), out)
scatter.reduce: aclnnScatter(self, dim, index, src, reduction(reduce), out)
scatter.value_reduce: aclnnScatterValue(self, dim, index, value, reduction(reduce), out)
scatter_add: out.copy_(self); aclnnScatterAdd(out, dim, index, src, out)
scatter_reduce.two: aclnnScatterReduce(self, dim, index, src, reduction(reduce), include_self, out)
