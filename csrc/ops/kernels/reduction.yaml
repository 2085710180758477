# Reductions and cumulative ops.
sum.dim_IntList: aclnnReduceSum(self, reduced_dims(self, dim), keepdim, out.scalar_type(), out)
mean.dim: aclnnMean(self, reduced_dims(self, dim), keepdim, out.scalar_type(), out)
nansum:
  out = reduced(self, dim, keepdim, sum_dtype(self, dtype));
  aclnnReduceNansum(self, reduced_dims(self, dim), keepdim, out.scalar_type(), out)
nansum.out: write_output(Form::kOut, out, at::nansum(self, dim, keepdim, dtype.value_or(out.scalar_type())))
prod: out = shaped({}, self, sum_dtype(self, dtype)); aclnnProd(self, out.scalar_type(), out)
prod.dim_int: aclnnProdDim(self, dim, keepdim, out.scalar_type(), out)
logsumexp:
  self.is_complex() || self.numel() == 0 || (dim.empty() && self.dim() > 0):
    out = shaped({0}, self, fractional_dtype(self)); at::native::logsumexp_out(self, dim, keepdim, out)
  else:
    out = reduced(self, dim, keepdim, fractional_dtype(self)); aclnnLogSumExp(self, reduced_dims(self, dim), keepdim, out)
logsumexp.out:
  out.scalar_type() == fractional_dtype(self): write_output(Form::kOut, out, at::logsumexp(self, dim, keepdim))
  else: at::native::logsumexp_out(self, dim, keepdim, out)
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
max.unary_out: write_cast(out, self.max())
min: out = shaped({}, self); aclnnMin(self, out)
min.unary_out: write_cast(out, self.min())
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
var.correction_out: write_spread(out, at::var(widened(self), dim, correction, keepdim))
var_mean.correction: manual
std.correction: manual
std.correction_out: write_spread(out, at::std(widened(self), dim, correction, keepdim))
std_mean.correction: manual
linalg_vector_norm:
  aclnnLinalgVectorNorm(self.to(dtype.value_or(self.scalar_type())), ord, reduced_dims(self, dim), keepdim,
  out.scalar_type(), out)
norm.ScalarOpt_dim: aclnnNorm(self, p.value_or(2), reduced_dims(self, dim), keepdim, out)
norm.ScalarOpt_dim_dtype: aclnnNorm(self.to(dtype), p.value_or(2), reduced_dims(self, dim), keepdim, out)
renorm: aclnnRenorm(self, p, dim, maxnorm, out)

# torch_npu never lets this operator write what it reads.
cumsum:
  out.is_alias_of(self): out.copy_(self.cumsum(dim, out.scalar_type()))
  else: aclnnCumsum(self, dim, out.scalar_type(), out)
cumprod: aclnnCumprod(self, at::Scalar(dim), out.scalar_type(), out)
_cummax_helper: aclnnCummax(self, dim, values, indices)
_cummin_helper: aclnnCummin(self, dim, values, indices)
_logcumsumexp: manual
