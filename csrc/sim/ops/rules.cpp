#include "sim/ops/rules.h"

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/WrapDimUtilsMulti.h>
#include <c10/util/ScopeExit.h>

namespace npusim {
namespace {

thread_local bool t_dry_run = false;

void expect_outputs_of(Call& call, int64_t numel) {
  for (size_t i = 0; i < call.operands().size(); ++i) {
    const at::Tensor& out = call.tensors()[i];
    TORCH_CHECK(call.operands()[i].access == Access::kRead || !out.defined() || out.numel() == numel,
                "an output has shape ", out.sizes(), ", but the result has ", numel, " elements");
  }
}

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
    TORCH_CHECK(!tensor.defined() || same(tensor.sizes(), sizes) || at::is_expandable_to(tensor.sizes(), sizes),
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

void reduces(Call& call) {
  const at::Tensor& self = call.tensor(0);
  const auto arguments = call.arguments();
  const auto list = std::ranges::find(arguments, Argument::Kind::kInts, &Argument::kind);
  const int64_t only = list == arguments.end() ? arguments[1].scalar.toLong() : 0;
  const Ints dims = list == arguments.end() ? Ints(only) : Ints(list->ints);
  const auto reduced = at::dim_list_to_bitset(dims, self.dim());
  int64_t numel = 1;
  for (int64_t d = 0; d < self.dim(); ++d) numel *= dims.empty() || reduced[d] ? 1 : self.size(d);
  expect_outputs_of(call, numel);
}

void reduces_all(Call& call) {
  expect_outputs_of(call, 1);
}

void same_shape(Call& call) {
  for (const at::Tensor& tensor : call.tensors()) {
    if (tensor.defined()) expect_shape(tensor, call.tensors()[0].sizes());
  }
}

void along_dim(Call& call, In self, int64_t dim) {
  same_shape(call);
  at::maybe_wrap_dim(dim, self.dim());
}

void same_lists(Call& call) {
  std::optional<at::TensorList> first;
  for (size_t i = 0; i < call.arguments().size(); ++i) {
    const Argument& argument = call.arguments()[i];
    if (argument.kind == Argument::Kind::kScalars) {
      TORCH_CHECK(argument.scalars.size() == first->size(), "there must be one scalar for each tensor");
    } else if (argument.kind == Argument::Kind::kTensors) {
      const at::TensorList list = call.list(i);
      if (!first) first = list;
      TORCH_CHECK(list.size() == first->size(), "the lists have ", first->size(), " and ", list.size(), " tensors");
      for (size_t k = 0; k < list.size(); ++k) expect_shape(list[k], (*first)[k].sizes());
    }
  }
}

void dry_run(Call& call) {
  t_dry_run = true;
  const auto restore = c10::make_scope_exit([] { t_dry_run = false; });
  call.run();
}

bool is_dry_run() {
  return t_dry_run;
}

void expect_shape(const at::Tensor& tensor, c10::IntArrayRef sizes) {
  TORCH_CHECK(same(tensor.sizes(), sizes), "a tensor has shape ", tensor.sizes(), " where ", sizes, " is needed");
}

}  // namespace npusim
