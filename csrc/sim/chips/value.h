// One argument of a call, as a limit's condition sees it.
#pragma once

#include <ATen/core/Tensor.h>

#include <cmath>

#include "ascend/aclnn.h"

namespace npusim::chips {

// Limits are judged before a call is known to be well formed, so every question has an answer. Numbers are doubles,
// with which no condition can overflow or trap.
struct Value {
  enum class Kind : uint8_t { kAbsent, kTensor, kNumber, kInts, kText };

  Kind kind = Kind::kAbsent;
  const at::Tensor* tensor = nullptr;  // of a list, the first
  aclFormat tensor_format = ACL_FORMAT_ND;
  double number = 0;
  c10::IntArrayRef ints = {};  // of a tensor, its sizes
  std::string_view text = {};

  bool is_absent() const { return kind == Kind::kAbsent; }

  std::string dtype() const;
  std::string_view format() const;
  double element_size() const;
  bool is_contiguous() const;  // in any memory format
  bool is_dense() const;
  bool is_transposed() const;  // whether its columns, and not its rows, are consecutive in memory
  double inner_size() const { return size(is_transposed() ? -2 : -1); }
  double dim() const { return len(); }
  double numel() const { return prod(); }
  // A dimension that the tensor lacks has size 1, as in broadcasting.
  double size(double dim) const { return item(dim); }

  double len() const;
  double item(double index) const;
  double min() const;
  double max() const;
  double prod() const;
  double above_one() const;
  double least_step() const;  // from one item to the next, and from 0 to the first

  std::string describe() const;
};

inline Value number(double value) {
  return {.kind = Value::Kind::kNumber, .number = value};
}

inline Value text(std::string_view value) {
  return {.kind = Value::Kind::kText, .text = value};
}

}  // namespace npusim::chips
