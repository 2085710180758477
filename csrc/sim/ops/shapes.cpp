#include "sim/ops/shapes.h"

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/WrapDimUtilsMulti.h>

namespace npusim {
namespace {

void expect_no_overlap(Call& call, In out) {
  TORCH_CHECK(out.is_contiguous() || at::has_internal_overlap(out) != at::MemOverlap::Yes, "several elements of ",
              call.describe(out), " share one address");
}

C10_NOINLINE void widen(Call& call, Shape& sizes, In tensor) {
  TORCH_CHECK(at::are_expandable(sizes, tensor.sizes()), call.describe(tensor), " has shape ", tensor.sizes(),
              ", which does not broadcast with ", Ints(sizes));
  sizes = at::infer_size_dimvector(sizes, tensor.sizes());
}

// The shape to which the inputs broadcast, in a dtype that holds each of them.
Result common_result(Call& call) {
  const auto operands = call.operands();
  const auto tensors = call.tensors();
  Result result({}, kAnyDtype);
  for (size_t i = 0; i < operands.size(); ++i) {
    In tensor = tensors[i];
    if (!tensor.defined()) continue;
    if (writes(operands[i].access)) expect_no_overlap(call, tensor);
    if (!reads(operands[i].access)) continue;
    result.dtypes &= holders_of(tensor.scalar_type());
    const Ints own = tensor.sizes();
    if (result.sizes.empty()) {
      for (const int64_t size : own) result.sizes.push_back(size);
    } else if (!same(own, result.sizes)) {
      widen(call, result.sizes, tensor);
    }
  }
  return result;
}

}  // namespace

Result shaped(Ints sizes, In model) {
  return {sizes, holders_of(model.scalar_type())};
}

Result shaped(Ints sizes, DtypeSet dtypes) {
  return {sizes, dtypes};
}

Result fractional(Ints sizes) {
  return {sizes, holders_of(at::kFloat)};
}

Result room_for(Ints sizes, DtypeSet dtypes) {
  return {sizes, dtypes, Result::Fit::kAtLeast};
}

Result unwritten() {
  return {{}, kAnyDtype, Result::Fit::kUnwritten};
}

Result if_wanted(bool wanted, Result result) {
  return wanted ? result : unwritten();
}

Result either(In out, Result first, Result second) {
  return out.defined() && same(out.sizes(), second.sizes) ? second : first;
}

Results as_given(Call& call) {
  Results results;
  for (size_t i = 0; i < call.operands().size(); ++i) {
    In out = call.tensors()[i];
    if (writes(call.operands()[i].access)) results.push_back(out.defined() ? Result(out) : unwritten());
  }
  return results;
}

Result broadcast(Call& call) {
  Result result = common_result(call);
  result.dtypes = kAnyDtype;
  return result;
}

Result pointwise(Call& call) {
  call.set_elementwise();
  return common_result(call);
}

Result pointwise_float(Call& call) {
  Result result = pointwise(call);
  result.dtypes &= holders_of(at::kFloat);
  return result;
}

Result broadcast_to(Call& call, In target) {
  for (In tensor : call.tensors()) expect_broadcasts(call, tensor, target.sizes());
  expect_no_overlap(call, target);
  return target;
}

Result alike(Call& call) {
  In first = call.tensors()[0];
  for (size_t i = 1; i < call.operands().size(); ++i) {
    if (reads(call.operands()[i].access)) expect_shape(call, call.tensors()[i], first.sizes());
  }
  return first;
}

Results lists_alike(Call& call) {
  call.set_elementwise();
  const auto arguments = call.arguments();
  const at::TensorList first =
      call.list(std::ranges::find(arguments, Argument::Kind::kTensors, &Argument::kind) - arguments.begin());
  Results results;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    if (argument.kind != Argument::Kind::kScalars && argument.kind != Argument::Kind::kTensors) continue;
    const size_t length = argument.kind == Argument::Kind::kScalars ? argument.scalars.size() : argument.count;
    TORCH_CHECK(length == first.size(), call.op().describe_argument(i), " has ", length, " members where ",
                first.size(), " are needed");
    for (size_t k = 0; k < argument.count; ++k) {
      TORCH_CHECK(call.list(i)[k].defined(), call.op().describe_argument(i), " has a null member");
      const Access access = call.operands()[argument.first + k].access;
      if (writes(access)) {
        results.emplace_back(first[k]);
      } else {
        expect_shape(call, call.list(i)[k], first[k].sizes());
      }
    }
  }
  return results;
}

Result gradient(Call& call, In self, In grad, Ints result_sizes) {
  expect_shape(call, grad, result_sizes);
  return self;
}

Shape reduced(In self, Ints dims, bool keep) {
  const Ints own = self.sizes();
  const auto chosen = at::dim_list_to_bitset(dims, own.size());
  Shape sizes;
  for (size_t d = 0; d < own.size(); ++d) {
    if (!dims.empty() && !chosen[d]) {
      sizes.push_back(own[d]);
    } else if (keep) {
      sizes.push_back(1);
    }
  }
  return sizes;
}

Shape reduced_nonempty(In self, Ints dims, bool keep) {
  Shape sizes = reduced(self, dims, keep);
  TORCH_CHECK(self.numel() > 0 || c10::multiply_integers(sizes) == 0, "a tensor of shape ", self.sizes(),
              " has no elements to choose from");
  return sizes;
}

Result along(In self, int64_t dim) {
  at::maybe_wrap_dim(dim, self.dim());
  return self;
}

Shape concat(Ints first, Ints second) {
  Shape sizes(first);
  sizes.append(second.begin(), second.end());
  return sizes;
}

Shape with_size(Ints sizes, int64_t dim, int64_t size) {
  Shape changed(sizes);
  changed[at::maybe_wrap_dim(dim, std::ssize(sizes), /*wrap_scalar=*/false)] = size;
  return changed;
}

Shape halved(In self, int64_t dim) {
  TORCH_CHECK(self.is_floating_point() && self.size(dim) % 2 == 0,
              "the input must be floating point, and even in dimension ", dim);
  return with_size(self.sizes(), dim, self.size(dim) / 2);
}

Ints leading(In self, int64_t count) {
  TORCH_CHECK(self.dim() >= count, "a tensor has shape ", self.sizes(), " where at least ", count,
              " dimensions are needed");
  return self.sizes().slice(0, self.dim() - count);
}

void expect_shape(Call& call, In tensor, Ints sizes) {
  TORCH_CHECK(!tensor.defined() || same(tensor.sizes(), sizes), call.describe(tensor), " has shape ", tensor.sizes(),
              " where ", sizes, " is needed");
}

void expect_numel(Call& call, In tensor, int64_t count) {
  TORCH_CHECK(!tensor.defined() || tensor.numel() == count, call.describe(tensor), " has shape ", tensor.sizes(),
              " where ", count, " elements are needed");
}

void expect_rank(Call& call, In tensor, int64_t lowest, int64_t highest) {
  TORCH_CHECK(!tensor.defined() || (tensor.dim() >= lowest && tensor.dim() <= highest), call.describe(tensor),
              " has shape ", tensor.sizes(), " where ", lowest, lowest == highest ? "" : c10::str(" to ", highest),
              " dimensions are needed");
}

void expect_broadcasts(Call& call, In tensor, Ints sizes) {
  TORCH_CHECK(!tensor.defined() || same(tensor.sizes(), sizes) || at::is_expandable_to(tensor.sizes(), sizes),
              call.describe(tensor), " has shape ", tensor.sizes(), ", which does not broadcast to ", sizes);
}

}  // namespace npusim
