# Reductions and cumulative ops.
sum.dim_IntList: aclnnReduceSum(self, reduced_dims(self, dim), keepdim, out.scalar_type(), out)
mean.dim: aclnnMean(self, reduced_dims(self, dim), keepdim, out.scalar_type(), out)
nansum:
  out = reduced(self, dim, keepdim, sum_dtype(self, dtype));
  aclnnReduceNansum(self, reduced_dims(self, dim), keepdim, out.scalar_type(), out)
prod: out = shaped({}, self, sum_dtype(self, dtype)); aclnnProd(self, out.scalar_type(), out)
prod.dim_int: aclnnProdDim(self, dim, keepdim, out.scalar_type(), out)
count_nonzero.dim_IntList: return self.ne(0).sum(dim)
trace:
  TORCH_CHECK(self.dim() == 2, "trace expected a matrix, but got tensor with dim ", self.dim());
  out = shaped({}, self, sum_dtype(self, {})); aclnnTrace(self, out)

all: aclnnAll(self, reduced_dims(self), false, out)
all.dim: aclnnAll(self, reduced_dims(self, dim), keepdim, out)
all.dims:
  dim && dim->empty(): out.copy_(self.ne(0))
  else: aclnnAll(self, reduced_dims(self, dim), keepdim, out)
any: aclnnAny(self, reduced_dims(self), false, out)
any.dim: aclnnAny(self, reduced_dims(self, dim), keepdim, out)
any.dims:
  dim && dim->empty(): out.copy_(self.ne(0))
  else: aclnnAny(self, reduced_dims(self, dim), keepdim, out)

max: out = shaped({}, self); aclnnMax(self, out)
min: out = shaped({}, self); aclnnMin(self, out)
max.dim: aclnnMaxDim(self, dim, keepdim, out0, out1)
min.dim: aclnnMinDim(self, dim, keepdim, out0, out1)
amax: aclnnAmax(self, reduced_dims(self, dim), keepdim, out)
amin: aclnnAmin(self, reduced_dims(self, dim), keepdim, out)
aminmax:
  dim: aclnnAminmax(self, reduced_dims(self, *dim), keepdim, out0, out1)
  else: aclnnAminmax(self, reduced_dims(self), keepdim, out0, out1)
argmax:
  dim: aclnnArgMax(self, *dim, keepdim, out)
  else: aclnnArgMax(self.reshape({-1}), int64_t{0}, false, Out(out.squeeze()))
argmin:
  dim: aclnnArgMin(self, *dim, keepdim, out)
  else: aclnnArgMin(self.reshape({-1}), int64_t{0}, false, Out(out.squeeze()))

var.correction: manual
var_mean.correction: manual
std.correction: return at::var(self.to(stats_dtype(self)), dim, correction, keepdim).sqrt_().to(real_dtype(self))
std_mean.correction: return {at::std(self, dim, correction, keepdim), at::mean(self, dim, keepdim)}
linalg_vector_norm:
  aclnnLinalgVectorNorm(self.to(dtype.value_or(self.scalar_type())), ord, reduced_dims(self, dim), keepdim,
  out.scalar_type(), out)
norm.ScalarOpt_dim: aclnnNorm(self, p.value_or(2), reduced_dims(self, dim), keepdim, out)
norm.ScalarOpt_dim_dtype: aclnnNorm(self.to(dtype), p.value_or(2), reduced_dims(self, dim), keepdim, out)
renorm: aclnnRenorm(self, p, dim, maxnorm, out)

cumsum: aclnnCumsum(self, dim, out.scalar_type(), out)
cumprod: aclnnCumprod(self, at::Scalar(dim), out.scalar_type(), out)
_cummax_helper: aclnnCummax(self, dim, values, indices)
_cummin_helper: aclnnCummin(self, dim, values, indices)
_logcumsumexp: manual
