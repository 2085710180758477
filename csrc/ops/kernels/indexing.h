#pragma once

#include "ops/row.h"

namespace npu::kernels {

// aclnn's number for a scatter's reduction.
int64_t reduction(std::string_view name);

void expect_long(const Tensor& index);
void expect_mask(const Tensor& mask, const Tensor& self);

// The value of a 0-dim tensor.
at::Scalar single(const Tensor& value, const char* op);

}  // namespace npu::kernels
