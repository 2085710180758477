#pragma once

#include <ATen/native/GridSamplerUtils.h>

#include "ops/row.h"

namespace npu::kernels {

// Nearest upsampling in one and two dimensions takes its scales as C floats, and the last digits of a scale decide
// which of two pixels is the nearer. They cannot when the size stays or doubles. Otherwise the 3-D operator is used,
// which takes doubles.
inline bool scale_fits_float(std::optional<double> scale, int64_t from, int64_t to) {
  return !scale || static_cast<float>(*scale) == *scale || to == from || to == 2 * from;
}

// The output of grid sampling in `dims` dimensions.
inline Tensor sampled(const Tensor& input, const Tensor& grid, int dims, int64_t interpolation) {
  at::native::check_grid_sampler_common(input, grid);
  if (dims == 2) {
    at::native::check_grid_sampler_2d(input, grid);
  } else {
    at::native::check_grid_sampler_3d(input, grid, interpolation);
  }
  expect_same_dtype(input, {grid});
  c10::DimVector sizes{input.size(0), input.size(1)};
  for (int d = 1; d <= dims; ++d) sizes.push_back(grid.size(d));
  return shaped(sizes, input);
}

}  // namespace npu::kernels
