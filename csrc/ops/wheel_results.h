// Note [Results as torch_npu gives them]
// torch_npu's kernels give a contiguous result where PyTorch's follow their input's strides, so a view of a result may
// work under one and raise under the other. Its pooling indices differ too, and it raises where ATen asks it for a
// channels-last tensor. A run that stands in for torch_npu on a named chip has the operator table's kernels do the
// same.
//
// With no chip named, results stay PyTorch's, and the run still has to say whether torch_npu would raise. A tensor may
// then be channels-last only because a kernel followed its input, so those results are remembered. An op on one of them
// is no finding. On any other it is a refusal if nothing has been remembered yet, and otherwise the run cannot tell.
#pragma once

#include <ATen/TensorIterator.h>
#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace npu {

// The `exceptions` are the ops that give PyTorch's results under torch_npu too. Call it before any op runs.
void follow_torch_npu(const std::vector<std::string>& exceptions, bool is_chip_named, bool may_raise);

// For this thread, while it runs code that was compiled for PyTorch's strides. Returns the setting that it replaces.
bool keep_pytorch_results(bool keeps);

}  // namespace npu
#pragma GCC visibility pop

namespace npu {

// For ATen's max pooling, which asks for the indices and drops them.
at::Tensor pool_without_indices(c10::function_ref<at::Tensor()> pool);

namespace detail {

extern bool g_follows_wheel;
extern bool g_gives_wheel_results;  // it follows, and a chip is named

bool has_wheel_result(const char* op);
void follow_result(const char* op, at::Tensor& result);
void follow_copy(const at::Tensor& dst, const at::Tensor& src);
void refuse_channels_last(const char* op, const at::Tensor& made, int own_depth,
                          const at::TensorIteratorBase* operands);
void change_kernel_depth(int by);

}  // namespace detail

// An op is named as in "aten::add.Tensor".
inline bool has_contiguous_result(const char* op) {
  return detail::g_gives_wheel_results && detail::has_wheel_result(op);
}

// Lasts for one kernel of the operator table. What that asks of other ops says nothing of what torch_npu's would.
struct KernelScope {
  KernelScope() {
    if (detail::g_follows_wheel) detail::change_kernel_depth(1);
  }

  KernelScope(const KernelScope&) = delete;

  ~KernelScope() {
    if (detail::g_follows_wheel) detail::change_kernel_depth(-1);
  }
};

// For a tensor that `op` has made by its sizes and a memory format. `own_depth` is 1 if `op` has a KernelScope, or else
// 0.
inline void judge_new_tensor(const char* op, const at::Tensor& made, std::optional<at::MemoryFormat> format,
                             int own_depth, const at::TensorIteratorBase* operands = nullptr) {
  if (detail::g_follows_wheel && format) detail::refuse_channels_last(op, made, own_depth, operands);
}

// Clones and casts keep their input's strides under torch_npu too.
inline void note_copy(const at::Tensor& dst, const at::Tensor& src) {
  if (detail::g_follows_wheel) detail::follow_copy(dst, src);
}

inline at::Tensor as_result(const char* op, at::Tensor result) {
  if (detail::g_follows_wheel) detail::follow_result(op, result);
  return result;
}

template <class Other>
Other as_result(const char*, Other other) {
  return other;
}

template <class... Results>
std::tuple<Results...> as_result(const char* op, std::tuple<Results...> results) {
  return std::apply([op](Results&... each) { return std::tuple{as_result(op, std::move(each))...}; }, results);
}

}  // namespace npu
