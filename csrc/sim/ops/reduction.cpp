// Reductions and cumulative operators. An empty list of dimensions means all of them.
#include "sim/ops/kernel.h"

namespace npusim {
namespace {

c10::DimVector or_all(Ints dims, In x) {
  if (!dims.empty()) return c10::DimVector(dims);
  c10::DimVector all(x.dim());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

// Clients ask for int32 too, and leave out the dimensions of a flattened input.
void find_index(decltype(at::cpu::argmax_out) find, In x, int64_t dim, bool keep, Out index) {
  const bool fits = index.scalar_type() == at::kLong && index.dim() == x.dim() - !keep;
  at::Tensor result = fits ? index : at::empty({0}, at::kLong);
  find(result, x, dim, keep);
  if (!fits) store(index, result);
}

}  // namespace

// clang-format off
SIM_OP(aclnnReduceSum, reduces, [](In x, Ints dims, bool keep, Dtype, Out y) {
  at::cpu::sum_out(y, x, dims, keep, y.scalar_type());
});
SIM_OP(aclnnReduceNansum, reduces, [](In x, Ints dims, bool keep, Dtype, Out y) {
  store(y, at::nansum(x, dims, keep, y.scalar_type()));
});
SIM_OP(aclnnMean, reduces, [](In x, Ints dims, bool keep, Dtype, Out y) {
  at::cpu::mean_out(y, x, dims, keep, y.scalar_type());
});
SIM_OP(aclnnProd, reduces_all, [](In x, Dtype, Out y) { store(y, at::prod(x, y.scalar_type())); });
SIM_OP(aclnnProdDim, reduces, [](In x, int64_t dim, bool keep, Dtype, Out y) {
  store(y, at::prod(x, dim, keep, y.scalar_type()));
});
SIM_OP(aclnnLogSumExp, reduces, [](In x, Ints dims, bool keep, Out y) {
  store(y, at::logsumexp(x, or_all(dims, x), keep));
});
SIM_OP(aclnnAll, reduces, [](In x, Ints dims, bool keep, Out y) { store(y, at::cpu::all(x, or_all(dims, x), keep)); });
SIM_OP(aclnnAny, reduces, [](In x, Ints dims, bool keep, Out y) { store(y, at::cpu::any(x, or_all(dims, x), keep)); });
SIM_OP(aclnnTrace, reduces_all, [](In x, Out y) { store(y, x.diagonal().sum()); });

SIM_OP(aclnnMax, reduces_all, [](In x, Out y) { store(y, at::max(x)); });
SIM_OP(aclnnMin, reduces_all, [](In x, Out y) { store(y, at::min(x)); });
SIM_OP(aclnnAmax, reduces, [](In x, Ints dims, bool keep, Out y) { store(y, at::amax(x, dims, keep)); });
SIM_OP(aclnnAmin, reduces, [](In x, Ints dims, bool keep, Out y) { store(y, at::amin(x, dims, keep)); });
SIM_OP(aclnnAminmax, reduces, [](In x, Ints dims, bool keep, Out low, Out high) {
  store({low, high}, std::tuple(at::amin(x, dims, keep), at::amax(x, dims, keep)));
});
SIM_OP(aclnnAminmaxAll, reduces_all, [](In x, Out low, Out high) { store({low, high}, at::aminmax(x)); });
SIM_OP(aclnnAminmaxDim, reduces, [](In x, int64_t dim, bool keep, Out low, Out high) {
  store({low, high}, at::aminmax(x, dim, keep));
});
SIM_OP(aclnnMaxDim, reduces, [](In x, int64_t dim, bool keep, Out y, Out index) {
  store({y, index}, at::max(x, dim, keep));
});
SIM_OP(aclnnMinDim, reduces, [](In x, int64_t dim, bool keep, Out y, Out index) {
  store({y, index}, at::min(x, dim, keep));
});
SIM_OP(aclnnArgMax, reduces, [](In x, int64_t dim, bool keep, Out index) {
  find_index(at::cpu::argmax_out, x, dim, keep, index);
});
SIM_OP(aclnnArgMin, reduces, [](In x, int64_t dim, bool keep, Out index) {
  find_index(at::cpu::argmin_out, x, dim, keep, index);
});

SIM_OP(aclnnStd, reduces, [](In x, Ints dims, int64_t correction, bool keep, Out y) {
  store(y, at::std(x, dims, Value(correction), keep));
});
SIM_OP(aclnnVarCorrection, reduces, [](In x, Ints dims, int64_t correction, bool keep, Out y) {
  store(y, at::var(x, dims, Value(correction), keep));
});
SIM_OP(aclnnStdMeanCorrection, reduces, [](In x, Ints dims, int64_t correction, bool keep, Out y, Out mean) {
  store({y, mean}, at::std_mean(x, dims, Value(correction), keep));
});
SIM_OP(aclnnVarMean, reduces, [](In x, Ints dims, int64_t correction, bool keep, Out y, Out mean) {
  store({y, mean}, at::var_mean(x, dims, Value(correction), keep));
});
SIM_OP(aclnnNorm, reduces, [](In x, Value p, Ints dims, bool keep, Out y) {
  store(y, at::norm(wide(x), p, dims, keep));
});
SIM_OP(aclnnLinalgVectorNorm, reduces, [](In x, Value p, Ints dims, bool keep, Dtype, Out y) {
  store(y, at::linalg_vector_norm(wide(x), p, dims, keep));
});
SIM_TWINS(aclnnRenorm, aclnnInplaceRenorm, same_shape, [](In x, Value p, int64_t dim, Value limit, Out y) {
  store(y, at::renorm(x, p, dim, limit));
});

SIM_OP(aclnnCumsum, along_dim, [](In x, int64_t dim, Dtype, Out y) { at::cumsum_out(y, x, dim, y.scalar_type()); });
SIM_OP(aclnnCumprod, same_shape, [](In x, Value dim, Dtype, Out y) {
  at::cumprod_out(y, x, dim.toLong(), y.scalar_type());
});
SIM_OP(aclnnCummax, along_dim, [](In x, int64_t dim, Out y, Out index) { store({y, index}, at::cummax(x, dim)); });
SIM_OP(aclnnCummin, along_dim, [](In x, int64_t dim, Out y, Out index) { store({y, index}, at::cummin(x, dim)); });
// clang-format on

}  // namespace npusim
