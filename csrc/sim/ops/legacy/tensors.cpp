// The legacy operators that are an aclnn operator on views of their tensors, or little more.
#include "sim/ops/legacy/define.h"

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
              note_gap("ellipsis_mask and new_axis_mask are not simulated"));
  const auto is_set = [&](const char* mask, int64_t d) { return static_cast<int64_t>(c.attribute(mask, 0)) >> d & 1; };
  at::Tensor x = c.in[0];
  for (int64_t d = c.constant(1).numel(); d-- > 0;) {
    const auto begin = c.constant(1)[d].item<int64_t>();
    const auto end = c.constant(2)[d].item<int64_t>();
    const auto step = c.constant(3)[d].item<int64_t>();
    TORCH_CHECK(step > 0, note_gap("a stride of ", step, " is not simulated"));
    if (is_set("shrink_axis_mask", d)) {
      x = x.select(d, begin);
    } else {
      x = x.slice(d, is_set("begin_mask", d) ? 0 : begin, is_set("end_mask", d) ? INT64_MAX : end, step);
    }
  }
  return x;
}

void fill_with(LegacyCall& c, In value) {
  if (is_device_address(value.const_data_ptr())) {
    c.launch<Out, In>(aclnn("aclnnInplaceFillTensor"), c.out.at(0), value);
  } else {
    c.launch<Out, Value>(aclnn("aclnnInplaceFillScalar"), c.out.at(0), value.item());
  }
}

void multiply(LegacyCall& c) {
  const at::Tensor a = c.attribute("transpose_x1", 0) ? c.in[0].t() : c.in[0];
  const at::Tensor b = c.attribute("transpose_x2", 0) ? c.in[1].t() : c.in[1];
  if (c.in.size() < 3 || !c.in[2].defined())
    return c.launch<In, In, Out, int8_t>(aclnn("aclnnMm"), a, b, c.out.at(0), 0);
  c.launch<In, In, In, Value, Value, Out, int8_t>(aclnn("aclnnAddmm"), c.in[2], a, b, at::Scalar(1), at::Scalar(1),
                                                  c.out.at(0), 0);
}

SIM_UNLISTED_OP(SortV2, (In self, int64_t dim, bool descending, Out out), along(self, dim),
                store(out, std::get<0>(at::sort(self, dim, descending))));

Results cross_entropy_results(Call& call, In self, In labels) {
  expect_rank(call, self, 2, 2);
  expect_broadcasts(call, labels, self.sizes());
  return several(shaped({self.size(0)}, self), self);
}

void cross_entropy_with_gradient(In self, In labels, Out loss, Out grad) {
  const at::Tensor logs = wide(self).log_softmax(1);
  store({loss, grad}, std::tuple(-(logs * labels).sum(1), logs.exp() - labels));
}

SIM_UNLISTED_OP(SoftmaxCrossEntropy, (In self, In labels, Out loss, Out grad),
                cross_entropy_results(call, self, labels), cross_entropy_with_gradient(self, labels, loss, grad));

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

// Each tensor comes as its storage, and then its sizes, its strides and its offset.
at::Tensor view_in(const LegacyCall& c, size_t first) {
  return c.in[first].as_strided(integers_of(c.constant(first + 1)), integers_of(c.constant(first + 2)),
                                c.constant(first + 3).item<int64_t>());
}

void extreme_with_index(LegacyCall& c, const char* name) {
  c.launch<In, int64_t, bool, Out, IndexOut>(aclnn(name), c.in[0], c.attribute("dimension"),
                                             c.attribute("keep_dims", 0), c.out.at(1), c.out.at(0));
}

// The client leaves a number in host memory.
void add_scaled_input(LegacyCall& c, Value alpha) {
  In other = c.in[1];
  if (other.numel() != 1 || is_device_address(other.const_data_ptr())) {
    c.launch<In, In, Value, Out>(aclnn("aclnnAdd"), c.in[0], other, alpha, c.out.at(0));
  } else {
    c.launch<In, Value, Value, Out>(aclnn("aclnnAdds"), c.in[0], other.item(), alpha, c.out.at(0));
  }
}

SIM_LEGACY(Add, 2, add_scaled_input(c, 1));
SIM_LEGACY(AxpyV2, 3, add_scaled_input(c, c.constant(2).item()));
SIM_LEGACY(Relu, 1, (c.launch<In, Out>(aclnn("aclnnRelu"), c.in[0], c.out.at(0))));
SIM_LEGACY(Identity, 1, copy_into(c, c.in[0]));
SIM_LEGACY(Cast, 1, copy_into(c, c.in[0]));
SIM_LEGACY(Slice, 3, copy_into(c, slice_of(c.in[0], c.constant(1), c.constant(2))));
SIM_LEGACY(StridedSlice, 4, copy_into(c, strided_slice_of(c)));
SIM_LEGACY(Transpose, 2, copy_into(c, c.in[0].permute(integers_of(c.constant(1)))));
SIM_LEGACY(BroadcastTo, 2, copy_into(c, c.in[0].expand(c.out.at(0).sizes())));
SIM_LEGACY(AsStrided, 4, copy_into(c, view_in(c, 0)));
SIM_LEGACY(ViewCopy, 8, (c.launch<Out, Copied<In>>(aclnn("aclnnInplaceCopy"), view_in(c, 0), view_in(c, 4))));
SIM_LEGACY(Pad, 2, pad_with_zeros(c));
SIM_LEGACY(ArgMaxWithValue, 1, extreme_with_index(c, "aclnnMaxDim"));
SIM_LEGACY(ArgMinWithValue, 1, extreme_with_index(c, "aclnnMinDim"));
SIM_LEGACY(Swish, 1, TORCH_CHECK(c.attribute("scale", 1) == 1, note_gap("a scale other than 1 is not simulated"));
           (c.launch<In, Out>(aclnn("aclnnSilu"), c.in[0], c.out.at(0))));
SIM_LEGACY(SwishGrad, 3, (c.launch<In, In, Out>(aclnn("aclnnSiluBackward"), c.in[0], c.in[1], c.out.at(0))));
SIM_LEGACY(Mish, 1, (c.launch<In, Out>(aclnn("aclnnMish"), c.in[0], c.out.at(0))));
SIM_LEGACY(MishGrad, 2, (c.launch<In, In, Out>(aclnn("aclnnMishBackward"), c.in[0], c.in[1], c.out.at(0))));
SIM_LEGACY(SoftmaxCrossEntropyWithLogits, 2,
           (c.launch<In, In, Out, Out>(kSoftmaxCrossEntropy, c.in[0], c.in[1], c.out.at(0), c.out.at(1))));
SIM_LEGACY(Fill, 2, fill_with(c, c.in[1]));
SIM_LEGACY(MatMul, 2, multiply(c));
SIM_LEGACY(MatMulV2, 2, multiply(c));
SIM_LEGACY(SortV2, 1,
           (c.launch<In, int64_t, bool, Out>(kSortV2, c.in[0], c.attribute("axis", -1), c.attribute("descending", 0),
                                             c.out.at(0))));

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
