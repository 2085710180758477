// The legacy operators. Most are an aclnn operator on views of their tensors.
#include "sim/aclnn/legacy.h"

#include "sim/ops/kernel.h"

// Its body has the LegacyCall as `c`.
#define SIM_LEGACY(type, inputs, ...) \
  const bool type##_is_defined = LegacyCall::define(#type, inputs, [](LegacyCall& c) { __VA_ARGS__; })

// A description that no aclnn name stands for.
#define SIM_UNLISTED_OP(name, parameters, results, ...)      \
  Results name##_results(Call& call, SIM_LIST_ parameters) { \
    return results;                                          \
  }                                                          \
  void name##_kernel(Call& call, SIM_LIST_ parameters) {     \
    __VA_ARGS__;                                             \
  }                                                          \
  const Operator k##name = detail::describe(#name, name##_results, name##_kernel, #parameters, false)

namespace npusim {
namespace {

const Operator& aclnn(const char* name) {
  return *find_operator(name);
}

// The client writes a number as a tensor of one element, so the shapes need only agree on the count.
void copy_into(LegacyCall& c, In source) {
  In out = c.out.at(0);
  TORCH_CHECK(out.numel() == source.numel(), "the output has shape ", out.sizes(), ", but the result has shape ",
              source.sizes());
  c.launch<Out, Copied<In>>(aclnn("aclnnInplaceCopy"), out.view(source.sizes()), source);
}

// A size of -1 reaches to the end.
at::Tensor slice_of(at::Tensor x, In offsets, In sizes) {
  for (int64_t d = 0; d < offsets.numel(); ++d) {
    const auto offset = offsets[d].item<int64_t>(), size = sizes[d].item<int64_t>();
    x = x.narrow(d, offset, size == -1 ? x.size(d) - offset : size);
  }
  return x;
}

at::Tensor strided_slice_of(const LegacyCall& c) {
  TORCH_CHECK(!c.attribute("ellipsis_mask", 0) && !c.attribute("new_axis_mask", 0),
              "ellipsis_mask and new_axis_mask are not simulated");
  const auto is_set = [&](const char* mask, int64_t d) { return static_cast<int64_t>(c.attribute(mask, 0)) >> d & 1; };
  at::Tensor x = c.in[0];
  for (int64_t d = c.constant(1).numel(); d-- > 0;) {
    const auto begin = c.constant(1)[d].item<int64_t>(), end = c.constant(2)[d].item<int64_t>(),
               step = c.constant(3)[d].item<int64_t>();
    TORCH_CHECK(step > 0, "a stride of ", step, " is not simulated");
    x = is_set("shrink_axis_mask", d)
            ? x.select(d, begin)
            : x.slice(d, is_set("begin_mask", d) ? 0 : begin, is_set("end_mask", d) ? INT64_MAX : end, step);
  }
  return x;
}

void fill_with(LegacyCall& c, In value) {
  is_device_address(value.const_data_ptr())
      ? c.launch<Out, In>(aclnn("aclnnInplaceFillTensor"), c.out.at(0), value)
      : c.launch<Out, Value>(aclnn("aclnnInplaceFillScalar"), c.out.at(0), value.item());
}

void multiply(LegacyCall& c) {
  const at::Tensor a = c.attribute("transpose_x1", 0) ? c.in[0].t() : c.in[0],
                   b = c.attribute("transpose_x2", 0) ? c.in[1].t() : c.in[1];
  if (c.in.size() < 3 || !c.in[2].defined())
    return c.launch<In, In, Out, int8_t>(aclnn("aclnnMm"), a, b, c.out.at(0), 0);
  c.launch<In, In, In, Value, Value, Out, int8_t>(aclnn("aclnnAddmm"), c.in[2], a, b, at::Scalar(1), at::Scalar(1),
                                                  c.out.at(0), 0);
}

Results adam_results(Call& call, In parameter, In grad, In max_v = {}) {
  for (In other : {grad, max_v}) expect_shape(call, other, parameter.sizes());
  return several(parameter, parameter, parameter);
}

// Updates the two moments, and gives them in float32.
std::pair<at::Tensor, at::Tensor> advance(In m, In v, In grad, double beta1, double beta2) {
  const std::pair moments(wide(m).lerp(grad, 1 - beta1), wide(v).lerp(grad.square(), 1 - beta2));
  store({m, v}, std::tuple(moments.first, moments.second));
  return moments;
}

// Its powers of the betas are those of this step.
SIM_UNLISTED_OP(ApplyAdamD,
                (InOut parameter, InOut m, InOut v, double power1, double power2, double lr, double beta1, double beta2,
                 double eps, In grad, bool nesterov),
                adam_results(call, parameter, grad),
                const auto [mean, square] = advance(m, v, wide(grad), beta1, beta2);
                const at::Tensor direction = nesterov ? mean.lerp(wide(grad), 1 - beta1) : mean;
                store(parameter, wide(parameter) -
                                     direction / (square.sqrt() + eps) * (lr * std::sqrt(1 - power2) / (1 - power1))));

// Its powers are those of the step before. It reads the running maximum, if there is one, and does not update it.
SIM_UNLISTED_OP(
    ApplyAdamW,
    (InOut parameter, InOut m, InOut v, double power1, double power2, double lr, double decay, double beta1,
     double beta2, double eps, In grad, OptionalIn max_v, bool maximize),
    adam_results(call, parameter, grad, max_v),
    const auto [mean, square] = advance(m, v, maximize ? -wide(grad) : wide(grad), beta1, beta2);
    const at::Tensor spread = ((max_v.defined() ? at::maximum(square, max_v) : square) / (1 - power2 * beta2)).sqrt();
    store(parameter, wide(parameter) * (1 - lr * decay) - mean / (spread + eps) * (lr / (1 - power1 * beta1))));

SIM_UNLISTED_OP(SortV2, (In self, int64_t dim, bool descending, Out out), along(self, dim),
                store(out, std::get<0>(at::sort(self, dim, descending))));

SIM_UNLISTED_OP(SoftmaxCrossEntropy, (In self, In labels, Out loss, Out grad),
                (expect_rank(call, self, 2, 2), expect_broadcasts(call, labels, self.sizes()),
                 several(shaped({self.size(0)}, self), self)),
                const at::Tensor logs = wide(self).log_softmax(1);
                store({loss, grad}, std::tuple(-(logs* labels).sum(1), logs.exp() - labels)));

Shape integers_of(In constant) {
  const at::Tensor dense = constant.to(at::kLong).contiguous();
  return Shape(Ints(dense.const_data_ptr<int64_t>(), dense.numel()));
}

// The amounts come in pairs, from the first dimension on.
void pad_with_zeros(LegacyCall& c) {
  const Shape amounts = integers_of(c.constant(1));
  at::Tensor inside = c.out.at(0);
  for (int64_t d = 0; d < c.in[0].dim(); ++d) inside = inside.narrow(d, Ints(amounts).at(2 * d), c.in[0].size(d));
  c.launch<Out, Value>(aclnn("aclnnInplaceFillScalar"), c.out.at(0), at::Scalar(0));
  c.launch<Out, Copied<In>>(aclnn("aclnnInplaceCopy"), inside, c.in[0]);
}

void extreme_with_index(LegacyCall& c, const char* name) {
  c.launch<In, int64_t, bool, Out, IndexOut>(aclnn(name), c.in[0], c.attribute("dimension"),
                                             c.attribute("keep_dims", 0), c.out.at(1), c.out.at(0));
}

void expect_in_place(const LegacyCall& c) {
  for (size_t i = 0; i < 3; ++i)
    TORCH_CHECK(c.out.at(i).const_data_ptr() == c.in[i].const_data_ptr(),
                "outputs that are not the first three inputs are not simulated");
}

void adam(LegacyCall& c) {
  expect_in_place(c);
  const auto n = [&](size_t i) { return c.constant(i).item<double>(); };
  c.launch<InOut, InOut, InOut, double, double, double, double, double, double, In, bool>(
      kApplyAdamD, c.in[0], c.in[1], c.in[2], n(3), n(4), n(5), n(6), n(7), n(8), c.in[9],
      c.attribute("use_nesterov", 0));
}

void adamw(LegacyCall& c) {
  expect_in_place(c);
  const bool amsgrad = c.attribute("amsgrad", 0);
  TORCH_CHECK(!amsgrad || c.in[11].defined(), "amsgrad needs the running maximum");
  const auto n = [&](size_t i) { return c.constant(i).item<double>(); };
  c.launch<InOut, InOut, InOut, double, double, double, double, double, double, double, In, OptionalIn, bool>(
      kApplyAdamW, c.in[0], c.in[1], c.in[2], n(3), n(4), n(5), n(6), n(7), n(8), n(9), c.in[10],
      amsgrad ? c.in[11] : at::Tensor(), c.attribute("maximize", 0));
}

SIM_LEGACY(Identity, 1, copy_into(c, c.in[0]));
SIM_LEGACY(Cast, 1, copy_into(c, c.in[0]));
SIM_LEGACY(Slice, 3, copy_into(c, slice_of(c.in[0], c.constant(1), c.constant(2))));
SIM_LEGACY(StridedSlice, 4, copy_into(c, strided_slice_of(c)));
SIM_LEGACY(Transpose, 2, copy_into(c, c.in[0].permute(integers_of(c.constant(1)))));
SIM_LEGACY(BroadcastTo, 2, copy_into(c, c.in[0].expand(c.out.at(0).sizes())));
SIM_LEGACY(Pad, 2, pad_with_zeros(c));
SIM_LEGACY(ArgMaxWithValue, 1, extreme_with_index(c, "aclnnMaxDim"));
SIM_LEGACY(ArgMinWithValue, 1, extreme_with_index(c, "aclnnMinDim"));
SIM_LEGACY(Swish, 1, TORCH_CHECK(c.attribute("scale", 1) == 1, "a scale other than 1 is not simulated");
           (c.launch<In, Out>(aclnn("aclnnSilu"), c.in[0], c.out.at(0))));
SIM_LEGACY(SwishGrad, 3, (c.launch<In, In, Out>(aclnn("aclnnSiluBackward"), c.in[0], c.in[1], c.out.at(0))));
SIM_LEGACY(Mish, 1, (c.launch<In, Out>(aclnn("aclnnMish"), c.in[0], c.out.at(0))));
SIM_LEGACY(MishGrad, 2, (c.launch<In, In, Out>(aclnn("aclnnMishBackward"), c.in[0], c.in[1], c.out.at(0))));
SIM_LEGACY(SoftmaxCrossEntropyWithLogits, 2,
           (c.launch<In, In, Out, Out>(kSoftmaxCrossEntropy, c.in[0], c.in[1], c.out.at(0), c.out.at(1))));
SIM_LEGACY(Fill, 2, fill_with(c, c.in[1]));
SIM_LEGACY(MatMul, 2, multiply(c));
SIM_LEGACY(SortV2, 1,
           (c.launch<In, int64_t, bool, Out>(kSortV2, c.in[0], c.attribute("axis", -1), c.attribute("descending", 0),
                                             c.out.at(0))));
SIM_LEGACY(ApplyAdamD, 10, adam(c));
SIM_LEGACY(ApplyAdamW, 12, adamw(c));

// All four inputs come broadcast to [..., rows of x1, rows of x2, features].
SIM_LEGACY(CdistGrad, 4,
           (c.launch<In, In, In, In, float, Out>(aclnn("aclnnCdistBackward"), c.in[0].select(-1, 0),
                                                 c.in[1].select(-2, 0), c.in[2].select(-3, 0), c.in[3].select(-1, 0),
                                                 c.attribute("p"), c.out.at(0))));
SIM_LEGACY(ScaledMaskedSoftmax, 2,
           (c.launch<In, In, double, bool, Out>(aclnn("aclnnScaledMaskedSoftmax"), c.in[0], c.in[1],
                                                c.attribute("scale"), c.attribute("fixed_triu_mask"), c.out.at(0))));
SIM_LEGACY(ScaledMaskedSoftmaxGrad, 3,
           (c.launch<In, In, In, double, bool, Out>(aclnn("aclnnScaledMaskedSoftmaxBackward"), c.in[0], c.in[1],
                                                    c.in[2], c.attribute("scale"), c.attribute("fixed_triu_mask"),
                                                    c.out.at(0))));

}  // namespace
}  // namespace npusim
