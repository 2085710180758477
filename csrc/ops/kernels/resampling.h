#pragma once

#include <ATen/native/GridSamplerUtils.h>

#include "ops/row.h"

namespace npu::kernels {

// The output of grid sampling in `dims` dimensions.
inline Tensor sampled(const Tensor& input, const Tensor& grid, int dims, int64_t interpolation) {
  at::native::check_grid_sampler_common(input, grid);
  dims == 2 ? at::native::check_grid_sampler_2d(input, grid)
            : at::native::check_grid_sampler_3d(input, grid, interpolation);
  expect_same_dtype(input, {grid});
  c10::DimVector sizes{input.size(0), input.size(1)};
  for (int d = 1; d <= dims; ++d) sizes.push_back(grid.size(d));
  return shaped(sizes, input);
}

}  // namespace npu::kernels
