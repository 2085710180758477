# Sorting, selection, search and counting.
sort.stable: aclnnSort(self, stable.value_or(false), dim, descending, out0, out1)
topk: aclnnTopk(self, k, dim, largest, sorted, out0, out1)
kthvalue:
  out0 = reduced(self, dim, keepdim); out1 = like(out0, at::kLong); aclnnKthvalue(self, k, dim, keepdim, out0, out1)
kthvalue.values: expect_no_overlap(values, {self}); write_outputs(values, indices, self.kthvalue(k, dim, keepdim))
# ATen's own out= form refuses devices that it does not know. This one passes the op on to the fallback.
mode.values: write_outputs(values, indices, self.mode(dim, keepdim))
median: out = shaped({}, self); aclnnMedian(self, out)
median.dim: out0 = reduced(self, dim, keepdim); out1 = like(out0, at::kLong); aclnnMedianDim(self, dim, keepdim, out0, out1)
nanmedian: out = shaped({}, self); aclnnNanMedian(self, out)
nanmedian.dim:
  out0 = reduced(self, dim, keepdim); out1 = like(out0, at::kLong); aclnnNanMedianDim(self, dim, keepdim, out0, out1)

searchsorted.Tensor: manual
searchsorted.Scalar: return at::searchsorted(sorted_sequence, as_needle(self, sorted_sequence), out_int32, right, side, sorter)
bucketize.Tensor:
  TORCH_CHECK(boundaries.dim() == 1, "boundaries tensor must be 1 dimension, but got dim(", boundaries.dim(), ")");
  return at::searchsorted(boundaries, self, out_int32, right)
bucketize.Scalar: return at::bucketize(as_needle(self, boundaries), boundaries, out_int32, right)
bincount: manual
histc: out = shaped({bins}, self); aclnnHistc(self, bins, min, max, out)

# As on the CPU and with CUDA, each column is contiguous.
nonzero:
  const Tensor rows = shaped({self.numel(), self.dim()}, self, at::kLong); aclnnNonzero(self, Resizable{rows});
  return rows.t().contiguous().t()
nonzero_static: manual
masked_select: manual
masked_select.out: expect_no_overlap(out, {self, mask}); write_output(Form::kOut, out, self.masked_select(mask))
_unique: auto all = at::_unique2(self, sorted, return_inverse); return {std::get<0>(all), std::get<1>(all)}
_unique2: manual
unique_dim: manual
unique_consecutive: manual
unique_dim_consecutive: return at::unique_consecutive(self, return_inverse, return_counts, dim)

# Between the rows of a COO tensor and the row offsets of a CSR one.
_convert_indices_from_coo_to_csr: out.copy_(at::searchsorted(self.reshape({-1}), at::arange(size + 1, self.options())))
_convert_indices_from_csr_to_coo:
  crow_indices.dim() != 1: refuse("batches are not composed")
  else:
    out[transpose].copy_(at::searchsorted(crow_indices, at::arange(col_indices.numel(), crow_indices.options()), false, true) - 1);
    out[!transpose].copy_(col_indices)
