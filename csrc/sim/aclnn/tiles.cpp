#include "sim/aclnn/tiles.h"

#include <ATen/ceil_div.h>
#include <ATen/ops/constant_pad_nd.h>
#include <c10/util/accumulate.h>
#include <c10/util/strides.h>

#include "sim/base/findings.h"

namespace npusim {
namespace {

// The aclnn interface does not say what shape a storage's matrices have, so a view has to be of whole ones.
c10::DimVector matrices_of(const TensorDescriptor& view) {
  if (!view.matrices.empty()) return view.matrices;
  c10::DimVector sizes = view.sizes, strides = view.strides;
  if (strides.back() != 1 || strides.end()[-2] != sizes.back()) {
    std::swap(sizes.back(), sizes.end()[-2]);
    std::swap(strides.back(), strides.end()[-2]);
  }
  const c10::DimVector dense = c10::contiguous_strides(sizes);
  for (size_t d = 0; d < sizes.size(); ++d) {
    SIM_CHECK(sizes[d] == 1 || strides[d] == dense[d], ACLNN_ERR_PARAM_INVALID,
              note_gap("a view of a FRACTAL_NZ tensor is simulated only for whole matrices, which may be transposed"));
  }
  return sizes;
}

// Only bytes have tiles of 32 columns. A view of them as int32, which holds packed int4, keeps their storage's shape.
int64_t tile_columns(const TensorDescriptor& view, int64_t itemsize) {
  const int64_t stated = view.stored.back();
  return stated == 32 ? 32 / itemsize : stated;
}

}  // namespace

at::Tensor join_tiles(const at::Tensor& tiles) {
  return tiles.movedim(-4, -2).flatten(-4, -3).flatten(-2, -1);
}

std::optional<Tiling> Tiling::of(const TensorDescriptor& view) {
  const bool is_of_matrices =
      !view.matrices.empty() || (view.sizes.size() >= 2 && view.sizes.size() < view.stored.size());
  if (view.format != kFractalNz || view.stored.size() < 4 || !is_of_matrices) return {};
  if (c10::multiply_integers(view.sizes) <= 0) return {};

  const auto itemsize = static_cast<int64_t>(c10::elementSize(scalar_type(view.dtype)));
  const c10::DimVector matrices = matrices_of(view);
  const int64_t rows = matrices.end()[-2], columns = matrices.back(), width = tile_columns(view, itemsize);
  const int64_t across = view.stored.end()[-4], down = view.stored.end()[-3];
  const bool has_padding = rows != down * kTileRows || columns != across * width;
  if (across == 1 && !has_padding) return {};

  const bool starts_at_a_matrix = view.offset == 0 || (!has_padding && view.offset % (rows * columns) == 0);
  SIM_CHECK(width > 0 && view.stored.end()[-2] == kTileRows && at::ceil_div(rows, kTileRows) == down &&
                at::ceil_div(columns, width) == across && (starts_at_a_matrix || !view.matrices.empty()),
            ACLNN_ERR_PARAM_INVALID,
            note_gap("a view of shape ", c10::IntArrayRef(view.sizes), " and offset ", view.offset,
                     " in FRACTAL_NZ tiles of shape ", c10::IntArrayRef(view.stored), " is not simulated"));

  Tiling tiling;
  tiling.rows_ = rows;
  tiling.columns_ = columns;
  tiling.view_ = tiling.tiles_ = view;
  tiling.tiles_.sizes = {c10::multiply_integers(matrices) / (rows * columns), across, down, kTileRows, width};
  tiling.tiles_.strides = c10::contiguous_strides(tiling.tiles_.sizes);
  // An aclnn view's offset picks its first matrix, and a legacy one's is within the matrices.
  (view.matrices.empty() ? tiling.view_ : tiling.tiles_).offset = 0;
  return tiling;
}

at::Tensor Tiling::matrices_in(const at::Tensor& tiles) const {
  return join_tiles(tiles).narrow(1, 0, rows_).narrow(2, 0, columns_).clone(at::MemoryFormat::Contiguous);
}

at::Tensor Tiling::view_in(const at::Tensor& matrices) const {
  return matrices.as_strided(view_.sizes, view_.strides, view_.offset);
}

void Tiling::store(const at::Tensor& tiles, const at::Tensor& matrices) const {
  const at::Tensor by_row = tiles.movedim(-4, -2);
  const int64_t rows = by_row.size(1) * by_row.size(2), columns = by_row.size(3) * by_row.size(4);
  by_row.copy_(at::constant_pad_nd(matrices, {0, columns - columns_, 0, rows - rows_}).view(by_row.sizes()));
}

}  // namespace npusim
