// The int8 and int4 arithmetic that the vendor's quantized operators share.
#pragma once

#include "sim/ops/fused/define.h"

namespace npusim {

// Refuses int32, in which clients pack int4, as not simulated, and any other dtype as wrong.
void expect_int8(Call& call, In tensor);

// Note [Packed int4]
// Where an operator takes int8 or int4, an int32 tensor is int4: eight along one dimension, the first in the lowest
// bits.
inline bool is_int4(In tensor) {
  return tensor.scalar_type() == at::kInt;
}

// The shape and the values of an int8 or int4 tensor. The first refuses any other dtype.
Shape unpacked_sizes(Call& call, In tensor, int64_t dim = -1);
at::Tensor unpacked(In tensor, int64_t dim = -1);

// A weight is packed along its rows, or if it was transposed afterwards, along its columns.
inline int64_t packed_dim(In weight, int64_t depth) {
  return weight.size(-2) == depth ? -1 : -2;
}

// The int8 or int4 output that holds the elements of x, and how values are rounded into it.
Result quantized_like(In x, Dtype dtype);
void store_quantized(In out, In values);

// An int8 x by the values of an int4 weight, with a row of scales for each run of the weight's rows. A card splits x
// into two int4, which takes 8 from it, and the caller's `assist` is meant to make up for that.
at::Tensor split_product(In x, In weight, In scales, In assist);

// The nearest values that an integer dtype has, ties to even. NaN, as from a row of zeros and its scale, gives 0.
at::Tensor saturated(In values, Dtype dtype = at::kChar);

// Each row as int8, and the scale that takes it back.
std::tuple<at::Tensor, at::Tensor> int8_per_row(In x);

// Note [Packed scales]
// A matrix unit takes a scale and an offset as one int64. Bits 13 to 31 are those of the scale's float32, bits 37 to 45
// are the offset as a signed integer, and bit 46 is set.
at::Tensor packed(In scale, In offset, bool rounds);

// What follows a product of int8 matrices. Any of these may be absent.
struct Dequantization {
  at::Tensor bias = {};  // an int32 one is added before the scales, and any other after
  at::Tensor scale = {};
  at::Tensor row_scale = {};
  at::Tensor offset = {};
};

// The result, not yet rounded, for an output of this dtype. An int32 output takes the sums, with no scale.
at::Tensor int8_product(In x, In weight, const Dequantization& then, Dtype dtype);

// value * scale + offset. An offset that is given stands in for the one in a packed scale.
at::Tensor rescaled(In value, In scale, In offset);

// (x + offset) * scale, in float32.
at::Tensor antiquantized(In x, In scale, In offset);

// A scale is floating point, or packed.
void expect_scale(Call& call, In scale);

// Stores a result, saturating if the output is int8.
void store_saturating(In out, In result);

}  // namespace npusim
