// Reductions and cumulative operators. An empty list of dimensions means all of them.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

Shape or_all(Ints dims, In self) {
  if (!dims.empty()) return Shape(dims);
  Shape all(self.dim());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

// For an operator that is told its result's dtype, and converts its input to that.
Result as_dtype(Ints sizes, Dtype dtype) {
  return shaped(sizes, dtype == Dtype::Undefined ? kAnyDtype : holders_of(dtype));
}

Result extreme(In self, Ints dims, bool keep) {
  return shaped(reduced_nonempty(self, dims, keep), self);
}

Results twice(const Result& result) {
  return several(result, result);
}

Results with_index(const Result& result) {
  return several(result, shaped(result.sizes));
}

void find_index(decltype(at::cpu::argmax_out) find, In self, int64_t dim, bool keep, Out index) {
  contiguously(index, at::kLong, [&](Out longs) { find(longs, self, dim, keep); });
}

// ATen refuses an order of 0, which counts the elements that are not zero.
at::Tensor renormalized(In self, Value p, int64_t dim, Value limit) {
  if (!p.equal(0)) return at::renorm(self, p, dim, limit);
  Shape others = or_all({}, self);
  others.erase(others.begin() + at::maybe_wrap_dim(dim, self.dim()));
  const at::Tensor norms = at::linalg_vector_norm(self, 0, others, true);
  return self * at::where(norms > limit, limit / (norms + 1e-7), 1);
}

Result trace_result(Call& call, In self) {
  expect_rank(call, self, 2, 2);
  return shaped({}, self);
}

}  // namespace

SIM_OP(aclnnReduceSum, (In self, Ints dims, bool keep, Dtype dtype, Out out),
       as_dtype(reduced(self, dims, keep), dtype), at::cpu::sum_out(out, self, dims, keep, out.scalar_type()));
SIM_OP(aclnnReduceNansum, (In self, Ints dims, bool keep, Dtype dtype, Out out),
       as_dtype(reduced(self, dims, keep), dtype), store(out, at::nansum(self, dims, keep, out.scalar_type())));
SIM_OP(aclnnMean, (In self, Ints dims, bool keep, Dtype dtype, Out out), fractional(reduced(self, dims, keep)),
       at::cpu::mean_out(out, self, dims, keep, out.scalar_type()));
SIM_OP(aclnnProd, (In self, Dtype dtype, Out out), as_dtype({}, dtype),
       rounding_once(out, [&](Out result) { store(result, at::prod(self, result.scalar_type())); }));
SIM_OP(aclnnProdDim, (In self, int64_t dim, bool keep, Dtype dtype, Out out), as_dtype(reduced(self, dim, keep), dtype),
       rounding_once(out, [&](Out result) { store(result, at::prod(self, dim, keep, result.scalar_type())); }));
SIM_OP(aclnnLogSumExp, (In self, Ints dims, bool keep, Out out), fractional(reduced(self, dims, keep)),
       store(out, at::logsumexp(wide(self), or_all(dims, self), keep)));
SIM_OP(aclnnAll, (In self, Ints dims, bool keep, Out out), shaped(reduced(self, dims, keep)),
       store(out, at::cpu::all(self, or_all(dims, self), keep)));
SIM_OP(aclnnAny, (In self, Ints dims, bool keep, Out out), shaped(reduced(self, dims, keep)),
       store(out, at::cpu::any(self, or_all(dims, self), keep)));
SIM_OP(aclnnTrace, (Gathered<In> self, Out out), trace_result(call, self), store(out, self.diagonal().sum()));

SIM_OP(aclnnMax, (In self, Out out), extreme(self, {}, false), store(out, at::max(self)));
SIM_OP(aclnnMin, (In self, Out out), extreme(self, {}, false), store(out, at::min(self)));
SIM_OP(aclnnAmax, (In self, Ints dims, bool keep, Out out), extreme(self, dims, keep),
       store(out, at::amax(self, dims, keep)));
SIM_OP(aclnnAmin, (In self, Ints dims, bool keep, Out out), extreme(self, dims, keep),
       store(out, at::amin(self, dims, keep)));
SIM_OP(aclnnAminmax, (In self, Ints dims, bool keep, Out low, Out high), twice(extreme(self, dims, keep)),
       store({low, high}, std::tuple(at::amin(self, dims, keep), at::amax(self, dims, keep))));
SIM_OP(aclnnAminmaxAll, (In self, Out low, Out high), twice(extreme(self, {}, false)),
       store({low, high}, at::aminmax(self)));
SIM_OP(aclnnAminmaxDim, (In self, int64_t dim, bool keep, Out low, Out high), twice(extreme(self, dim, keep)),
       store({low, high}, at::aminmax(self, dim, keep)));
SIM_OP(aclnnMaxDim, (In self, int64_t dim, bool keep, Out out, IndexOut index), with_index(extreme(self, dim, keep)),
       store({out, index}, at::max(self, dim, keep)));
SIM_OP(aclnnMinDim, (In self, int64_t dim, bool keep, Out out, IndexOut index), with_index(extreme(self, dim, keep)),
       store({out, index}, at::min(self, dim, keep)));
SIM_OP(aclnnArgMax, (In self, int64_t dim, bool keep, IndexOut index), shaped(reduced_nonempty(self, dim, keep)),
       find_index(at::cpu::argmax_out, self, dim, keep, index));
SIM_OP(aclnnArgMin, (In self, int64_t dim, bool keep, IndexOut index), shaped(reduced_nonempty(self, dim, keep)),
       find_index(at::cpu::argmin_out, self, dim, keep, index));

SIM_OP(aclnnMedian, (In self, Out out), shaped({}, self), store(out, at::median(self)));
SIM_OP(aclnnNanMedian, (In self, Out out), shaped({}, self), store(out, at::nanmedian(self)));
SIM_OP(aclnnMedianDim, (In self, int64_t dim, bool keep, Out out, IndexOut index), with_index(extreme(self, dim, keep)),
       store({out, index}, at::median(self, dim, keep)));
SIM_OP(aclnnNanMedianDim, (In self, int64_t dim, bool keep, Out out, IndexOut index),
       with_index(extreme(self, dim, keep)), store({out, index}, at::nanmedian(self, dim, keep)));
SIM_OP(aclnnKthvalue, (In self, int64_t k, int64_t dim, bool keep, Out out, IndexOut index),
       with_index(extreme(self, dim, keep)), store({out, index}, at::kthvalue(self, k, dim, keep)));

SIM_OP(aclnnStd, (In self, Ints dims, int64_t correction, bool keep, Out out), fractional(reduced(self, dims, keep)),
       store(out, at::std(self, dims, Value(correction), keep)));
SIM_OP(aclnnVarCorrection, (In self, Ints dims, int64_t correction, bool keep, Out out),
       fractional(reduced(self, dims, keep)), store(out, at::var(self, dims, Value(correction), keep)));
SIM_OP(aclnnStdMeanCorrection, (In self, Ints dims, int64_t correction, bool keep, Out out, Out mean),
       twice(fractional(reduced(self, dims, keep))),
       store({out, mean}, at::std_mean(self, dims, Value(correction), keep)));
SIM_OP(aclnnVarMean, (In self, Ints dims, int64_t correction, bool keep, Out out, Out mean),
       twice(fractional(reduced(self, dims, keep))),
       store({out, mean}, at::var_mean(self, dims, Value(correction), keep)));
SIM_OP(aclnnNorm, (In self, Value p, Ints dims, bool keep, Out out), fractional(reduced(self, dims, keep)),
       store(out, at::norm(wide(self), p, dims, keep)));
SIM_OP(aclnnLinalgVectorNorm, (In self, Value p, Ints dims, bool keep, Dtype dtype, Out out),
       fractional(reduced(self, dims, keep)), store(out, at::linalg_vector_norm(wide(self), p, dims, keep)));
SIM_TWINS(aclnnRenorm, aclnnInplaceRenorm, (In self, Value p, int64_t dim, Value limit, Out out),
          at::meta::renorm(self, p.equal(0) ? 1 : p, dim, limit), store(out, renormalized(wide(self), p, dim, limit)));

SIM_OP(aclnnCumsum, (In self, int64_t dim, Dtype dtype, Out out), as_dtype(along(self, dim).sizes, dtype),
       at::cumsum_out(out, self, dim, out.scalar_type()));
SIM_OP(aclnnCumprod, (In self, Value dim, Dtype dtype, Out out), as_dtype(along(self, dim.toLong()).sizes, dtype),
       at::cumprod_out(out, self, dim.toLong(), out.scalar_type()));
SIM_OP(aclnnCummax, (In self, int64_t dim, Out out, IndexOut index), with_index(along(self, dim)),
       store({out, index}, at::cummax(self, dim)));
SIM_OP(aclnnCummin, (In self, int64_t dim, Out out, IndexOut index), with_index(along(self, dim)),
       store({out, index}, at::cummin(self, dim)));

}  // namespace npusim
