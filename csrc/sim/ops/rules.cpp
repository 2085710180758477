#include "sim/ops/rules.h"

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>

namespace npusim {
namespace {

const at::Tensor& output_of(const Call& call) {
  for (size_t i = call.operands().size(); i-- > 0;) {
    if (call.operands()[i].access != Access::kRead) return call.tensors()[i];
  }
  TORCH_INTERNAL_ASSERT(false, call.op().name, " has no output");
}

}  // namespace

void broadcasts(Call& call) {
  const at::Tensor& out = output_of(call);
  const c10::IntArrayRef sizes = out.sizes();
  for (const at::Tensor& tensor : call.tensors()) {
    TORCH_CHECK(!tensor.defined() || tensor.sizes() == sizes || at::is_expandable_to(tensor.sizes(), sizes),
                "an input of shape ", tensor.sizes(), " does not broadcast to the output's ", sizes);
  }
  TORCH_CHECK(out.is_contiguous() || at::has_internal_overlap(out) != at::MemOverlap::Yes,
              "several elements of the output share one address");
}

void pointwise(Call& call) {
  broadcasts(call);
  const Dtype result = output_of(call).scalar_type();
  for (const at::Tensor& tensor : call.tensors()) {
    TORCH_CHECK(!tensor.defined() || c10::canCast(tensor.scalar_type(), result), "an input is ",
                dtype_name(tensor.scalar_type()), ", so the output cannot be ", dtype_name(result));
  }
}

void expect_shape(const at::Tensor& tensor, c10::IntArrayRef sizes) {
  TORCH_CHECK(tensor.sizes() == sizes, "a tensor has shape ", tensor.sizes(), " where ", sizes, " is needed");
}

}  // namespace npusim
