#pragma once

#include "ops/row.h"

namespace npu::kernels {

// A number to search for, in the dtype in which it compares with the sequence.
inline Tensor as_needle(const at::Scalar& value, const Tensor& sequence) {
  return shaped({}, sequence, at::result_type(sequence, value)).fill_(value);
}

inline void write_outputs(const Tensor& values, const Tensor& indices, const std::tuple<Tensor, Tensor>& results) {
  write_output(Form::kOut, values, std::get<0>(results));
  write_output(Form::kOut, indices, std::get<1>(results));
}

}  // namespace npu::kernels
