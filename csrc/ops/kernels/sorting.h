#pragma once

#include "ops/row.h"

namespace npu::kernels {

// A number to search for, in the dtype in which it compares with the sequence.
inline Tensor as_needle(const at::Scalar& value, const Tensor& sequence) {
  return shaped({}, sequence, at::result_type(sequence, value)).fill_(value);
}

}  // namespace npu::kernels
