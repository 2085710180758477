// The vendor's fused operators for a language model's last steps and caches, and GPT-OSS's activation.
#include "sim/ops/fused/define.h"

namespace npusim {
namespace {

int64_t reduction_named(Text name) {
  if (name == "none") return at::Reduction::None;
  if (name == "sum") return at::Reduction::Sum;
  TORCH_CHECK(name == "mean", "the reduction must be none, mean or sum, not '", name, "'");
  return at::Reduction::Mean;
}

Shape loss_sizes(Call& call, In x, In target, In weight, Text reduction, double smoothing, bool with_z_loss) {
  TORCH_CHECK(!with_z_loss, note_gap("zloss is not simulated"));
  TORCH_CHECK(smoothing >= 0 && smoothing <= 1, "label_smoothing must be from 0 to 1");
  expect_rank(call, x, 2, 2);
  expect_shape(call, target, {x.size(0)});
  expect_shape(call, weight, {x.size(1)});
  return {reduction_named(reduction) == at::Reduction::None ? x.size(0) : 1};
}

void fused_loss(In x, In target, In weight, Text reduction, int64_t ignored, double smoothing, In loss, In log_probs) {
  store(log_probs, wide(x).log_softmax(1));
  store(loss, at::cross_entropy_loss(wide(x), target.to(at::kLong), wide(weight), reduction_named(reduction), ignored,
                                     smoothing)
                  .flatten());
}

// The loss of a row is -sum(shares * log_probs).
at::Tensor loss_gradient(In grad, In log_probs, In target, In weight, Text reduction, int64_t ignored,
                         double smoothing) {
  const int64_t classes = log_probs.size(1);
  const at::Tensor skipped = target.eq(ignored).unsqueeze(1);
  const at::Tensor labels = target.to(at::kLong).unsqueeze(1).masked_fill(skipped, 0);
  const at::Tensor weights =
      (weight.defined() ? weight.to(log_probs.scalar_type()) : at::ones({classes}, log_probs.options()))
          .expand_as(log_probs);
  const at::Tensor own = weights.gather(1, labels).masked_fill_(skipped, 0);
  const at::Tensor shares = (weights * (smoothing / classes)).scatter_add_(1, labels, own * (1 - smoothing));
  const at::Tensor factor = reduction == "mean" ? grad / own.sum() : grad;
  return ((log_probs.exp() * shares.sum(1, true) - shares) * factor.reshape({-1, 1})).masked_fill_(skipped, 0);
}

Result filtered_result(Call& call, In logits, In p, In k) {
  TORCH_CHECK(p.defined() || k.defined(), "p and k cannot both be absent");
  TORCH_CHECK(!k.defined() || at::isIntegralType(k.scalar_type(), false), "k must hold integers");
  expect_rank(call, logits, 2, 2);
  for (In limit : {p, k}) expect_shape(call, limit, {logits.size(0)});
  return fractional(logits.sizes());
}

// Logits that equal the k-th stay, and so does the largest whatever p is.
at::Tensor filtered(In logits, In p, In k) {
  const int64_t words = logits.size(1);
  const auto [rising, order] = wide(logits).sort(/*stable=*/true, 1, false);
  if (k.defined()) {
    TORCH_CHECK((k.ge(1) & k.le(words)).all().item<bool>(), "k must be from 1 to ", words);
    rising.masked_fill_(rising.lt(rising.gather(1, words - k.to(at::kLong).unsqueeze(1))), -INFINITY);
  }
  if (p.defined()) {
    const at::Tensor unlikely = rising.softmax(1).cumsum(1).le(1 - wide(p).unsqueeze(1));
    rising.slice(1, 0, -1).masked_fill_(unlikely.slice(1, 0, -1), -INFINITY);
  }
  return at::empty_like(rising).scatter_(1, order, rising);
}

Result scatter_nd_result(Call& call, In self, In indices, In updates) {
  TORCH_CHECK(indices.dim() > 0 && indices.size(-1) > 0 && indices.size(-1) <= self.dim(),
              "the last size of indices must be from 1 to ", self.dim());
  TORCH_CHECK(updates.dtype() == self.dtype(), "the updates must have the input's dtype");
  expect_shape(call, updates, concat(leading(indices, 1), self.sizes().slice(indices.size(-1))));
  return self;
}

// A negative index, which ATen would wrap, is skipped. vllm-project/vllm-ascend pull request 16756 pads with -1.
void scatter_nd(In self, In indices, In updates) {
  const int64_t depth = indices.size(-1);
  const at::Tensor places = indices.reshape({-1, depth}), kept = places.ge(0).all(1).nonzero().flatten();
  c10::List<std::optional<at::Tensor>> columns;
  for (In column : places.index_select(0, kept).unbind(1)) columns.push_back(column.to(at::kLong));
  self.index_put_(columns, updates.reshape(concat({places.size(0)}, self.sizes().slice(depth))).index_select(0, kept));
}

// The dimensions from `dim` on count as one. Rows past the groups' total are left as they were.
void clipped_swiglu(In x, In group_sizes, int64_t dim, double alpha, double limit, double bias, bool interleaved,
                    Out out) {
  if (x.numel() == 0) return;
  const int64_t width = c10::multiply_integers(x.sizes().slice(at::maybe_wrap_dim(dim, x.dim()))) / 2;
  const int64_t all = out.numel() / width;
  const int64_t rows = group_sizes.defined() ? std::clamp<int64_t>(group_sizes.sum().item<int64_t>(), 0, all) : all;
  const at::Tensor pairs = interleaved ? x.reshape({all, width, 2}).mT() : x.reshape({all, 2, width});
  const auto half = wide(pairs.narrow(0, 0, rows)).unbind(1);
  const at::Tensor gate = half[0].clamp_max(limit);
  contiguously(out, [&](Out dense) {
    store(dense.view({all, width}).narrow(0, 0, rows),
          gate * (gate * alpha).sigmoid() * (half[1].clamp(-limit, limit) + bias));
  });
}

Result loss_gradient_result(Call& call, In grad, In log_probs, In target, In weight, Text reduction, double smoothing,
                            double z_scale) {
  expect_numel(call, grad, loss_sizes(call, log_probs, target, weight, reduction, smoothing, z_scale != 0)[0]);
  return fractional(log_probs.sizes());
}

Result clipped_swiglu_result(Call& call, In self, In group_sizes, int64_t dim) {
  expect_rank(call, group_sizes, 1, 1);
  return fractional(halved(self, dim));
}

}  // namespace

SIM_FUSED_OP(aclnnCrossEntropyLoss,
             (In self, Index target, OptionalIn weight, Text reduction, int64_t ignored, double smoothing,
              double z_scale, bool wants_z_loss, Out loss, Out log_probs, OptionalOut z_loss, OptionalOut z_statistics),
             several(fractional(loss_sizes(call, self, target, weight, reduction, smoothing,
                                           z_scale != 0 || wants_z_loss)),
                     fractional(self.sizes()), unwritten(), unwritten()),
             fused_loss(self, target, weight, reduction, ignored, smoothing, loss, log_probs));
// The page: `grad_z_loss` and `z_statistics` come only with a z_scale, which is refused.
SIM_FUSED_OP(aclnnCrossEntropyLossGrad,
             (In grad, In log_probs, Index target, OptionalIn weight, Ignored<OptionalIn> grad_z_loss,
              Ignored<OptionalIn> z_statistics, Text reduction, int64_t ignored, double smoothing, double z_scale,
              Out grad_input),
             loss_gradient_result(call, grad, log_probs, target, weight, reduction, smoothing, z_scale),
             store(grad_input,
                   loss_gradient(wide(grad), wide(log_probs), target, weight, reduction, ignored, smoothing)));

SIM_FUSED_OP(aclnnApplyTopKTopP, (In logits, OptionalIn p, OptionalIn k, Out out), filtered_result(call, logits, p, k),
             store(out, filtered(logits, p, k)));

SIM_FUSED_OP(aclnnScatterNdUpdate, (Copied<InOut> self, Index indices, Copied<In> updates),
             scatter_nd_result(call, self, indices, updates), scatter_nd(self, indices, updates));

SIM_FUSED_OP(aclnnClippedSwiglu,
             (In self, OptionalIn group_sizes, int64_t dim, double alpha, double limit, double bias, bool interleaved,
              Out out),
             clipped_swiglu_result(call, self, group_sizes, dim),
             clipped_swiglu(self, group_sizes, dim, alpha, limit, bias, interleaved, out));

}  // namespace npusim
