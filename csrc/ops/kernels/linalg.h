#pragma once

#include <ATen/native/LinearAlgebraUtils.h>

#include "ops/row.h"

namespace npu::kernels {

inline int64_t qr_mode(std::string_view mode) {
  if (mode == "complete") return 1;
  return mode == "r" ? 2 : 0;
}

}  // namespace npu::kernels
