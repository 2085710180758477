// What a row of the operator table, or a hand-written kernel, may use.
#pragma once

#include <ATen/ATen.h>
#include <ATen/OpMathType.h>

#include "ops/fallback.h"
#include "ops/launch.h"
#include "ops/structured.h"

namespace npu::kernels {

using at::Tensor;
using OptionalTensor = const std::optional<Tensor>&;

// The cubeMathType that keeps the operands' precision.
constexpr int8_t kKeepDtype = 0;

inline bool is_given(OptionalTensor tensor) {
  return tensor && tensor->defined();
}

// New outputs, on the device of `other` and, unless one is named, of its dtype.
Tensor shaped(c10::IntArrayRef sizes, const Tensor& other, std::optional<at::ScalarType> dtype = {});
Tensor reduced(const Tensor& self, c10::OptionalIntArrayRef dims, bool keepdim,
               std::optional<at::ScalarType> dtype = {});

// Contiguous, with the shape of `other`.
inline Tensor like(const Tensor& other, std::optional<at::ScalarType> dtype = {}) {
  return shaped(other.sizes(), other, dtype);
}

// Channels-last if `other` is, and otherwise contiguous, as the CPU lays out the results of ops on images.
inline Tensor image_like(const Tensor& other, c10::OptionalIntArrayRef sizes = {}) {
  return new_tensor(sizes.value_or(other.sizes()), {}, other.options().memory_format(other.suggest_memory_format()));
}

inline Tensor like_if(bool wanted, const Tensor& other, std::optional<at::ScalarType> dtype = {}) {
  return wanted ? like(other, dtype) : Tensor();
}

// The dimensions that a reduction covers, spelled out. None, or an empty list, means all.
c10::DimVector reduced_dims(const Tensor& self, c10::OptionalIntArrayRef dims = {});

// The dtype in which statistics of `tensor` are kept.
inline at::ScalarType stats_dtype(const Tensor& tensor) {
  return at::toOpMathType(tensor.scalar_type());
}

// Half precision as float32, and any other tensor as it is. An op of several steps computes on these and rounds once.
inline Tensor widened(const Tensor& tensor) {
  return tensor.scalar_type() == stats_dtype(tensor) ? tensor : tensor.to(stats_dtype(tensor));
}

// Whether an operator that takes `number` as a C float would compute on `tensor` with another number than ATen does.
inline bool float_would_narrow(double number, const Tensor& tensor) {
  return tensor.scalar_type() == at::kDouble && std::isfinite(number) && static_cast<float>(number) != number;
}

// aclnn promotes where ATen demands one dtype, so ATen's demand is checked here.
void expect_same_dtype(const Tensor& first, std::initializer_list<std::optional<Tensor>> others);

// For ops that write where their indices say.
void expect_no_overlap(const Tensor& written, std::initializer_list<Tensor> read);

}  // namespace npu::kernels
