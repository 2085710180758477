// Where random operators get their randomness.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

namespace npusim {

// A generator whose whole state follows from a seed and an offset, so that no two calls share a sequence.
at::Generator generator(int64_t seed, int64_t offset);

// `count` bools, each true with probability `p`. This is several times quicker than ATen's bernoulli_.
at::Tensor coin_flips(int64_t count, double p, int64_t seed, int64_t offset);

// A dropout mask has one bit for each element, set if the element is kept.
void pack_mask(const at::Tensor& mask, const at::Tensor& kept);

// Throws unless the tensor is such a mask, with at least `count` bits.
void expect_mask_for(const at::Tensor& mask, int64_t count);

// `count` of those bits, as bool.
at::Tensor unpack_mask(const at::Tensor& mask, int64_t first, int64_t count);

}  // namespace npusim
