// Matrix products: see Note [Half precision computes in float32]. `cube_math` permits less precision, and the simulator
// never uses less.
#include <ATen/OpMathType.h>

#include "sim/ops/kernel.h"

namespace npusim {
namespace {

constexpr int64_t kPartElements = 1 << 16;

// As torch.matmul has it: a vector loses its dimension, and batches broadcast.
Result product(In a, In b) {
  const Ints left = a.sizes();
  const Ints right = b.sizes();
  TORCH_CHECK(!left.empty() && !right.empty() && left.back() == right[right.size() > 1 ? right.size() - 2 : 0],
              "shapes ", left, " and ", right, " cannot be multiplied");
  TORCH_CHECK(a.dtype() == b.dtype() || at::toOpMathType(a.scalar_type()) == at::toOpMathType(b.scalar_type()),
              "the factors are ", dtype_name(a.scalar_type()), " and ", dtype_name(b.scalar_type()));
  Result result = shaped({}, a);
  const auto batch = [](In x) { return leading(x, std::min<int64_t>(x.dim(), 2)); };
  if (left.size() > 2 || right.size() > 2) result.sizes = at::infer_size_dimvector(batch(a), batch(b));
  if (left.size() > 1) result.sizes.push_back(left[left.size() - 2]);
  if (right.size() > 1) result.sizes.push_back(right.back());
  return result;
}

Result product(Call& call, In a, int64_t a_rank, In b, int64_t b_rank) {
  expect_rank(call, a, a_rank, a_rank);
  expect_rank(call, b, b_rank, b_rank);
  return product(a, b);
}

// A product to which beta * self is added.
Result plus(Call& call, In self, Value beta, Result result) {
  expect_broadcasts(call, self, result.sizes);
  if (beta.equal(0)) call.leave_unread(self);
  return result;
}

Result batch_product(Call& call, In a, In b) {
  Result result = product(call, a, 3, b, 3);
  TORCH_CHECK(a.size(0) == b.size(0), "batches of shapes ", a.sizes(), " and ", b.sizes(), " cannot be multiplied");
  return result;
}

Result outer_product(Call& call, In a, In b) {
  expect_rank(call, a, 1, 1);
  expect_rank(call, b, 1, 1);
  return shaped({a.numel(), b.numel()}, a);
}

// With few rows, as in decoding, widening a large weight costs more than the product. A part at a time stays in cache.
bool is_widened_in_parts(In a, In b) {
  return is_half(b) && b.dim() == 2 && b.numel() > 4 * kPartElements && a.dim() >= 2 && a.numel() <= 64 * b.size(0);
}

at::Tensor product_in_parts(In a, In b) {
  const int64_t step = std::max<int64_t>(kPartElements / b.size(0) / 16, 1) * 16;
  const at::Tensor rows = wide(a).reshape({-1, b.size(0)}), part = at::empty_like(b.slice(1, 0, step), at::kFloat);
  const at::Tensor transposed = at::empty({b.size(1), rows.size(0)}, at::kFloat);
  for (int64_t first = 0; first < b.size(1); first += step) {
    at::Tensor target = transposed.slice(0, first, first + step);
    at::cpu::mm_out(target, part.narrow(1, 0, target.size(0)).copy_(b.slice(1, first, first + step)).t(), rows.t());
  }
  return transposed.t().unflatten(0, leading(a, 1));
}

void matmul(In a, In b, Out out) {
  if (is_widened_in_parts(a, b)) return store(out, product_in_parts(a, b));
  if (a.dim() == 2 && b.dim() == 2 && at::toOpMathType(out.scalar_type()) == at::toOpMathType(a.scalar_type()))
    return rounding_once(out, [&](Out result) { at::cpu::mm_out(result, wide(a), wide(b)); });
  if (a.dim() != 3 || b.dim() != 3 || a.size(0) != b.size(0)) return store(out, at::matmul(wide(a), wide(b)));
  rounding_once(out, [&](Out result) { at::cpu::bmm_out(result, wide(a), wide(b)); });
}

In in_any_format(Call& call, In weight) {
  call.accept_private_format(weight);
  return weight;
}

}  // namespace

SIM_OP(aclnnMm, (In self, In mat2, Out out, int8_t cube_math), product(call, self, 2, mat2, 2),
       matmul(self, mat2, out));
SIM_OP(aclnnBatchMatMul, (In self, In mat2, Out out, int8_t cube_math), product(call, self, 3, mat2, 3),
       matmul(self, mat2, out));
SIM_OP(aclnnMatmul, (In self, In mat2, Out out, int8_t cube_math), product(self, mat2), matmul(self, mat2, out));
SIM_OP(aclnnMatmulWeightNz, (In self, In mat2, Out out, int8_t cube_math), product(self, in_any_format(call, mat2)),
       matmul(self, mat2, out));
SIM_OP(aclnnAddmmWeightNz, (In self, In mat1, In mat2, Value beta, Value alpha, Out out, int8_t cube_math),
       plus(call, self, beta, product(call, mat1, 2, in_any_format(call, mat2), 2)),
       store(out, at::addmm(wide(self), wide(mat1), wide(mat2), beta, alpha)));
SIM_OP(aclnnMv, (In self, In vec, Out out, int8_t cube_math), product(call, self, 2, vec, 1), matmul(self, vec, out));
SIM_OP(aclnnDot, (In self, In other, Out out), product(call, self, 1, other, 1), matmul(self, other, out));
SIM_OP(aclnnAddmm, (In self, In mat1, In mat2, Value beta, Value alpha, Out out, int8_t cube_math),
       plus(call, self, beta, product(call, mat1, 2, mat2, 2)), rounding_once(out, [&](Out result) {
         at::cpu::addmm_out(result, wide(self), wide(mat1), wide(mat2), beta, alpha);
       }));
SIM_OP(aclnnInplaceAddmm, (InOut self, In mat1, In mat2, Value beta, Value alpha, int8_t cube_math),
       plus(call, self, beta, product(call, mat1, 2, mat2, 2)),
       store(self, at::addmm(wide(self), wide(mat1), wide(mat2), beta, alpha)));
SIM_OP(aclnnBaddbmm, (In self, In batch1, In batch2, Value beta, Value alpha, Out out, int8_t cube_math),
       plus(call, self, beta, batch_product(call, batch1, batch2)), rounding_once(out, [&](Out result) {
         at::baddbmm_out(result, wide(self), wide(batch1), wide(batch2), beta, alpha);
       }));
SIM_OP(aclnnAddbmm, (In self, In batch1, In batch2, Value beta, Value alpha, Out out, int8_t cube_math),
       plus(call, self, beta, shaped(Ints(batch_product(call, batch1, batch2).sizes).slice(1), batch1)),
       store(out, at::addbmm(wide(self), wide(batch1), wide(batch2), beta, alpha)));
SIM_OP(aclnnAddmv, (In self, In mat, In vec, Value alpha, Value beta, Out out, int8_t cube_math),
       plus(call, self, beta, product(call, mat, 2, vec, 1)),
       store(out, at::addmv(wide(self), wide(mat), wide(vec), beta, alpha)));
SIM_TWINS(aclnnAddr, aclnnInplaceAddr, (In self, In vec1, In vec2, Value beta, Value alpha, Out out),
          plus(call, self, beta, outer_product(call, vec1, vec2)),
          store(out, at::addr(wide(self), wide(vec1), wide(vec2), beta, alpha)));

}  // namespace npusim
