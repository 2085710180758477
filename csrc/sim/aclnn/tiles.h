// Note [Private formats]
// A card may keep a matrix in the format FRACTAL_NZ: padded with zeros and cut into tiles of 16 rows, which lie column
// by column. Clients build and read such bytes themselves, so they lie here as on a card. A call shows its observers
// the tiles, and its shape function and its kernel the matrix, for which it makes a plain copy.
//
// The format cast, the legacy operators and the operators that are known to take such a tensor accept it, and all
// others refuse it. Only legacy operators take the other private formats, and keep those in plain order.
#pragma once

#include <ATen/core/Tensor.h>

#include "sim/aclnn/descriptors.h"

namespace npusim {

constexpr int64_t kTileRows = 16;

// [..., columns of tiles, rows of tiles, rows of a tile, columns of a tile] as [..., rows, columns], padding included.
at::Tensor join_tiles(const at::Tensor& tiles);

// How a view relates to the tiles that hold it.
class Tiling {
 public:
  // None if the view's elements lie in plain order, as they do if it shows the tiles themselves.
  static std::optional<Tiling> of(const TensorDescriptor& view);

  // The tiles, as a plain tensor.
  const TensorDescriptor& tiles() const { return tiles_; }

  // A plain copy of all the matrices, and the view in such a copy.
  at::Tensor matrices_in(const at::Tensor& tiles) const;
  at::Tensor view_in(const at::Tensor& matrices) const;

  void store(const at::Tensor& tiles, const at::Tensor& matrices) const;

 private:
  TensorDescriptor view_;
  TensorDescriptor tiles_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

}  // namespace npusim
