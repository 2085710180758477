#pragma once

#include <ATen/native/LinearAlgebraUtils.h>

#include "ops/row.h"

namespace npu::kernels {

inline int64_t qr_mode(std::string_view mode) {
  return mode == "complete" ? 1 : mode == "r" ? 2 : 0;
}

}  // namespace npu::kernels
