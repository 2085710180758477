// Latent attention's step before its cache: a norm, a rotary embedding, and the write.
#include "sim/ops/fused/int8.h"
#include "sim/ops/fused/layers.h"

namespace npusim {
namespace {

struct LatentCache {
  at::Tensor cache, scale, offset;

  void check(Call& call, In kv, int64_t width, Text mode) const {
    expect_rank(call, cache, 4, 4);
    expect_shape(
        call, cache,
        mode == "Norm" ? Shape{kv.size(0), 1, cache.size(2), width} : Shape{cache.size(0), cache.size(1), 1, width});
    TORCH_CHECK(cache.scalar_type() == (scale.defined() ? at::kChar : kv.scalar_type()), call.describe(cache),
                " must be int8 if it has a scale, and otherwise of the dtype of kv");
    TORCH_CHECK(scale.defined() || !offset.defined(), call.describe(offset), " is an offset with no scale");
    for (In row : {scale, offset}) expect_shape(call, row, {width});
    call.leave_unread(cache);
  }

  // A negative position marks a token that is only padding.
  void write(In tokens, In index, Text mode) const {
    if (tokens.numel() == 0) return;
    const int64_t batch = tokens.size(0), length = tokens.size(2), width = tokens.size(3);
    const int64_t block = cache.size(mode == "Norm" ? 2 : 1);
    const int64_t piece = mode.ends_with("NZ") ? 32 / cache.element_size() : width;
    at::Tensor places = index.reshape({batch, -1}).to(at::kLong);
    if (mode.starts_with("PA_BLK")) places = places.repeat_interleave(block, 1).narrow(1, 0, length);
    const at::Tensor kept = places.ge(0);
    at::Tensor blocks = places.div(block, "floor"), rows = places.remainder(block);
    if (mode.starts_with("PA_BLK")) rows = at::arange(length).remainder(block).expand_as(places);
    if (mode == "Norm") {
      blocks = at::arange(batch).unsqueeze(1).expand_as(places);
      rows = places;
    }
    const at::Tensor values =
        scale.defined() ? saturated(rescaled(tokens, scale, offset)) : tokens.to(cache.scalar_type());
    cache.view({-1, width / piece, block, piece})
        .transpose(1, 2)
        .index_put_({blocks.index({kept}), rows.index({kept})},
                    values.squeeze(1).index({kept}).unflatten(1, {-1, piece}));
  }
};

// With no `v`, kv holds the features to norm and then those to rotate. With one, all are normed and the first rotated.
struct LatentStep {
  at::Tensor kv, gamma, cos, sin, index, v;
  LatentCache keys, values;
  double epsilon;
  Text mode;
  bool wants_outputs;

  // The page: is_output_kv holds only for a paged cache.
  bool has_outputs() const { return wants_outputs && mode != "Norm"; }

  Results results(Call& call) const {
    TORCH_CHECK(mode == "Norm" || mode == "PA" || mode == "PA_BNSD" || mode == "PA_NZ" || mode == "PA_BLK_BNSD" ||
                    mode == "PA_BLK_NZ",
                "cache_mode is '", mode, "'; it accepts Norm, PA, PA_BNSD, PA_NZ, PA_BLK_BNSD or PA_BLK_NZ");
    expect_rank(call, kv, 4, 4);
    expect_rank(call, gamma, 1, 1);
    const int64_t rotated = cos.size(-1), batch = kv.size(0), length = kv.size(2);
    expect_shape(call, kv, {batch, 1, length, gamma.size(0) + (v.defined() ? 0 : rotated)});
    for (In angles : {cos, sin}) expect_broadcasts(call, angles, with_size(kv.sizes(), 3, rotated));
    const Shape key = with_size(kv.sizes(), 3, v.defined() ? kv.size(3) : rotated);
    const Shape value = with_size(kv.sizes(), 3, v.defined() ? v.size(-1) : gamma.size(0));
    expect_shape(call, v, value);
    keys.check(call, kv, key[3], mode);
    values.check(call, kv, value[3], mode);
    const int64_t block = std::max<int64_t>(keys.cache.size(1), 1);
    expect_numel(call, index, batch * (mode.starts_with("PA_BLK") ? (length + block - 1) / block : length));
    return several(keys.cache, values.cache, if_wanted(has_outputs(), shaped(key, kv)),
                   if_wanted(has_outputs(), shaped(value, kv)));
  }

  void run(In key_out, In value_out) const {
    const int64_t rotated = cos.size(-1);
    const at::Tensor normed = at::rms_norm(wide(kv).narrow(3, 0, gamma.size(0)), gamma.sizes(), wide(gamma), epsilon);
    at::Tensor key =
        interleaved_rotation(v.defined() ? normed.narrow(3, 0, rotated) : kv.slice(3, gamma.size(0)), cos, sin);
    if (v.defined()) key = at::cat({key, normed.slice(3, rotated)}, 3);
    const at::Tensor value = v.defined() ? wide(v) : normed;
    keys.write(key, index, mode);
    values.write(value, index, mode);
    if (has_outputs()) store({key_out, value_out}, std::tuple(key, value));
  }
};

}  // namespace

#define LATENT_STEP(v)                            \
  (LatentStep{kv,                                 \
              gamma,                              \
              cos,                                \
              sin,                                \
              index,                              \
              v,                                  \
              {k_cache, k_scale, k_offset},       \
              {ckv_cache, ckv_scale, ckv_offset}, \
              epsilon,                            \
              cache_mode,                         \
              wants_outputs})

SIM_FUSED_OP(aclnnKvRmsNormRopeCache,
             (In kv, In gamma, In cos, In sin, Index index, InOut k_cache, InOut ckv_cache, OptionalIn k_scale,
              OptionalIn ckv_scale, OptionalIn k_offset, OptionalIn ckv_offset, double epsilon, Text cache_mode,
              bool wants_outputs, Out k_rope, Out c_kv),
             LATENT_STEP({}).results(call), LATENT_STEP({}).run(k_rope, c_kv));
SIM_FUSED_OP(aclnnKvRmsNormRopeCacheV2,
             (In kv, In gamma, In cos, In sin, Index index, InOut k_cache, InOut ckv_cache, OptionalIn k_scale,
              OptionalIn ckv_scale, OptionalIn k_offset, OptionalIn ckv_offset, OptionalIn v, double epsilon,
              Text cache_mode, bool wants_outputs, Out k_rope, Out c_kv),
             LATENT_STEP(v).results(call), LATENT_STEP(v).run(k_rope, c_kv));

}  // namespace npusim
