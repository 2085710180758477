// Rotary position embeddings. Each computes in float32 and rounds once.
#include "sim/ops/fused/layers.h"

namespace npusim {
namespace {

// Turns each pair of features by a quarter. Mode 0 pairs the two halves, and mode 1 neighbours.
at::Tensor quarter_turn(In x, int64_t mode) {
  const int64_t pair = mode == 0 ? -2 : -1;
  const auto parts = (mode == 0 ? x.unflatten(-1, {2, -1}) : x.unflatten(-1, {-1, 2})).unbind(pair);
  return at::stack({-parts[1], parts[0]}, pair).flatten(-2);
}

int64_t mode_named(Text name) {
  TORCH_CHECK(name == "half" || name == "interleave", note_gap("the rotary mode '", name, "' is not simulated"));
  return name == "interleave";
}

Result rotary_result(Call& call, In x, In cos, In sin, int64_t mode, In matrix = {}) {
  TORCH_CHECK(!matrix.defined(), note_gap("a rotation matrix is not simulated"));
  TORCH_CHECK(mode == 0 || mode == 1, note_gap("rotary mode ", mode, " is not simulated"));
  TORCH_CHECK(x.size(-1) % 2 == 0, "the last dimension must be even");
  expect_broadcasts(call, cos, x.sizes());
  expect_broadcasts(call, sin, x.sizes());
  return x;
}

void rotary(In x, In cos, In sin, int64_t mode, Out y) {
  store(y, wide(x) * cos + quarter_turn(wide(x), mode) * sin);
}

// The input is given only if the gradients of the angles are wanted.
void rotary_backward(In dy, In cos, In sin, In x, int64_t mode, Out dx, In dcos, In dsin) {
  store(dx, wide(dy) * cos - quarter_turn(wide(dy) * sin, mode));
  if (!x.defined()) return;
  store(dcos, at::sum_to(wide(dy) * x, cos.sizes()));
  store(dsin, at::sum_to(wide(dy) * quarter_turn(x, mode), sin.sizes()));
}

// Positions are [tokens], or [axes, tokens] with a section of the frequencies for each axis.
Results cached_results(Call& call, In positions, In query, In key, In cache, Ints sections, int64_t head_size,
                       int64_t mode = 0) {
  expect_rank(call, positions, 1, 2);
  TORCH_CHECK(mode == 0 || mode == 1, "cache_mode must be 0 (sections) or 1 (interleaved)");
  TORCH_CHECK(mode == 0 || positions.dim() != 2 || positions.size(0) == 3, "an interleaved cache needs 3 axes");
  TORCH_CHECK(head_size > 0, "head_size must be positive");
  expect_rank(call, cache, 2, 2);
  TORCH_CHECK(cache.size(1) % 2 == 0 && cache.size(1) > 0 && cache.size(1) <= head_size, "a cache of shape ",
              cache.sizes(), " does not go with heads of ", head_size);
  TORCH_CHECK(
      positions.dim() == 1 || (std::ssize(sections) == positions.size(0) &&
                               2 * c10::sum_integers(sections) == cache.size(1) && std::ranges::min(sections) >= 0),
      "the sections ", sections, " do not go with positions of shape ", positions.sizes(), " and a cache of shape ",
      cache.sizes());
  for (In x : {query, key}) expect_shape(call, x, {positions.size(-1), x.size(-1) / head_size * head_size});
  return several(query, key);
}

// Each row of the cache has the cosines of a position, and then its sines. In an interleaved one the three axes take
// turns, for as many turns as the second section is long.
void rotate_from_cache(In positions, In x, In cache, Ints sections, int64_t head_size, bool by_halves, Out out,
                       bool is_interleaved = false) {
  at::Tensor angles = wide(at::embedding(cache, positions)).unflatten(-1, {2, -1});
  if (positions.dim() == 2 && is_interleaved) {
    const auto turns = [&](int64_t of, int64_t axis) { return angles[of].slice(-1, axis, 3 * sections[1], 3); };
    for (const int64_t axis : {1, 2}) turns(0, axis).copy_(turns(axis, axis));
    angles = angles[0];
  } else if (positions.dim() == 2) {
    auto parts = angles.split_with_sizes(sections, -1);
    for (size_t axis = 0; axis < parts.size(); ++axis) parts[axis] = parts[axis][axis];
    angles = at::cat(parts, -1);
  }
  angles = by_halves ? at::cat({angles, angles}, -1) : angles.repeat_interleave(2, -1);
  const at::Tensor heads = wide(x).unflatten(-1, {x.size(-1) / head_size, head_size});
  const at::Tensor turned = heads.narrow(-1, 0, cache.size(1));
  const at::Tensor rotated =
      turned * angles.narrow(1, 0, 1) + quarter_turn(turned, !by_halves) * angles.narrow(1, 1, 1);
  store(out, at::cat({rotated, heads.slice(-1, cache.size(1))}, -1).flatten(1));
}

Results rotary_gradients(Call& call, In grad, In cos, In sin, In self, int64_t mode) {
  expect_shape(call, self, grad.sizes());
  return several(rotary_result(call, grad, cos, sin, mode), if_wanted(self.defined(), cos),
                 if_wanted(self.defined(), sin));
}

// The layouts are BSND, SBND, BNSD and TND. The angles' shapes say how they broadcast.
Results rotated_pair(Call& call, In query, In key, In cos, In sin, int64_t layout, int64_t mode) {
  TORCH_CHECK(layout >= 1 && layout <= 4, "the layout must be from 1 to 4");
  const int64_t rank = layout == 4 ? 3 : 4;
  for (In tensor : {query, key, cos, sin}) expect_rank(call, tensor, rank, rank);
  return several(rotary_result(call, query, cos, sin, mode), rotary_result(call, key, cos, sin, mode));
}

}  // namespace

at::Tensor interleaved_rotation(In x, In cos, In sin) {
  const at::Tensor halves = wide(x).unflatten(-1, {-1, 2}).transpose(-1, -2).flatten(-2);
  return halves * cos + quarter_turn(halves, 0) * sin;
}

SIM_FUSED_OP(aclnnRotaryPositionEmbedding, (In self, In cos, In sin, int64_t mode, Out out),
             rotary_result(call, self, cos, sin, mode), rotary(self, cos, sin, mode, out));
SIM_FUSED_OP(aclnnRotaryPositionEmbeddingV2, (In self, In cos, In sin, int64_t mode, OptionalIn matrix, Out out),
             rotary_result(call, self, cos, sin, mode, matrix), rotary(self, cos, sin, mode, out));
SIM_FUSED_OP(aclnnRotaryPositionEmbeddingGrad,
             (In grad, In cos, In sin, OptionalIn self, int64_t mode, Out grad_input, OptionalOut grad_cos,
              OptionalOut grad_sin),
             rotary_gradients(call, grad, cos, sin, self, mode),
             rotary_backward(grad, cos, sin, self, mode, grad_input, grad_cos, grad_sin));
SIM_FUSED_OP(aclnnInterleaveRope, (In self, In cos, In sin, Out out), rotary_result(call, self, cos, sin, 0),
             store(out, interleaved_rotation(self, cos, sin)));
SIM_FUSED_OP(aclnnRopeWithSinCosCache,
             (Index positions, In query, In key, In cache, Ints sections, int64_t head_size, bool by_halves,
              Out query_out, Out key_out),
             cached_results(call, positions, query, key, cache, sections, head_size),
             rotate_from_cache(positions, query, cache, sections, head_size, by_halves, query_out);
             rotate_from_cache(positions, key, cache, sections, head_size, by_halves, key_out));
SIM_FUSED_OP(aclnnRopeWithSinCosCacheV2,
             (Index positions, In query, In key, In cache, Ints sections, int64_t head_size, bool by_halves,
              int64_t cache_mode, Out query_out, Out key_out),
             cached_results(call, positions, query, key, cache, sections, head_size, cache_mode),
             rotate_from_cache(positions, query, cache, sections, head_size, by_halves, query_out, cache_mode);
             rotate_from_cache(positions, key, cache, sections, head_size, by_halves, key_out, cache_mode));

SIM_FUSED_OP(aclnnApplyRotaryPosEmb, (InOut query, InOut key, In cos, In sin, int64_t layout),
             rotated_pair(call, query, key, cos, sin, layout, 0), rotary(query, cos, sin, 0, query);
             rotary(key, cos, sin, 0, key));
SIM_FUSED_OP(aclnnApplyRotaryPosEmbV2, (InOut query, InOut key, In cos, In sin, int64_t layout, Text mode),
             rotated_pair(call, query, key, cos, sin, layout, mode_named(mode)),
             rotary(query, cos, sin, mode_named(mode), query);
             rotary(key, cos, sin, mode_named(mode), key));

}  // namespace npusim
