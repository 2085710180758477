# Rotary embeddings. A shape that a kernel cannot tile has the status 561103.
chips: [910B, 910C]
terms:
  # The layout is not passed, so any one of the leading dimensions may be the sequence.
  large_dimensions: (self.size(-4) >= 1000) + (self.size(-3) >= 1000) + (self.size(-2) >= 1000)
  angles_agree: sin.dim() == cos.dim() and sin.numel() == cos.numel() and sin.size(-2) == cos.size(-2)
limits:

- operators: &rotary [aclnnRotaryPositionEmbedding, aclnnRotaryPositionEmbeddingV2]
  dtypes: [floats]
  source: [custom]

- operators: *rotary
  require: self.dim() in (3, 4) and cos.dim() in (3, 4) and sin.dim() in (3, 4)
  accepts: tensors of 3 or 4 dimensions
  source: [custom]

- operators: *rotary
  require: cos.dim() == self.dim() and cos.size(-1) == self.size(-1) and angles_agree
  accepts: a cos and sin of one shape, with the input's rank and head size
  status: 561103
  source: [custom]

- operators: *rotary
  require: self.size(-1) < 896 and self.size(-1) % 2 == 0
  accepts: an even head size below 896
  status: 561103
  source: [custom]

- operators: *rotary
  require: large_dimensions <= 1
  accepts: a batch size and a number of heads below 1000
  status: 561103
  source: [custom]

- operators: *rotary
  require: self.size(-4) == cos.size(-4) or cos.size(-3) == 1 or cos.size(-2) == 1
  accepts: angles that vary with the batch if they vary with the head
  status: 561103
  source: [custom]

- operators: *rotary
  require: mode != 1 or (cos.size(-4) > 1) + (cos.size(-3) > 1) + (cos.size(-2) > 1) <= 1
  accepts: interleaved angles that vary only with the position
  status: 561103
  source: [custom]

- operators: *rotary
  require: mode != 1 or self.numel() < 1000 * cos.numel() or self.numel() == 0
  accepts: interleaving only if the batch size times the number of heads is below 1000
  status: 561103
  source: [custom]

# On these chips torch_npu calls a legacy operator, whose limits they are.
- operators: *rotary
  chips: [910A, 310P]
  require: mode == 0 and self.dim() == 4 and self.size(-1) == 128 and self.numel() <= 1024 * cos.numel()
  accepts: only the mode half, 4 dimensions, heads of 128, and angles that are repeated at most 1024 times
  source: [custom]

# The input is passed only if the gradients of the angles are wanted.
- operators: [aclnnRotaryPositionEmbeddingGrad]
  require: self.numel() <= 1024 * cos.numel()
  accepts: gradients of the angles only if the batch size times the number of heads is at most 1024
  status: 561103
  source: [custom]

- operators: &in_place [aclnnApplyRotaryPosEmb, aclnnApplyRotaryPosEmbV2]
  chips: [910B, 910C, 310P]
  require: >-
    query.dtype in ('float16', 'bfloat16', 'float32') and key.dtype == query.dtype and cos.dtype == query.dtype and
    sin.dtype == query.dtype
  accepts: four tensors of one dtype, which is float16, bfloat16 or float32
  source: [custom]

- operators: *in_place
  chips: [910B, 910C, 310P]
  require: layout in (1, 4) and query.size(-1) in (64, 128) and query.numel() > 0 and key.numel() > 0
  accepts: the layouts BSND and TND, heads of 64 or 128, and no empty tensor
  status: 561103
  source: [custom]

- operators: *in_place
  chips: [910B, 910C, 310P]
  require: cos.size(-2) == 1 and cos.size(-3) == query.size(-3) and cos.size(-4) == query.size(-4) and angles_agree
  accepts: angles for each token of each sequence, which all heads share
  status: 561103
  source: [custom]

- operators: [aclnnApplyRotaryPosEmbV2]
  chips: [910B, 910C, 310P]
  require: mode == 'half'
  accepts: only the rotary_mode half
  source: [custom]

- operators: [aclnnInterleaveRope]
  require: self.dtype in ('float16', 'bfloat16') and cos.dtype == self.dtype and sin.dtype == self.dtype
  accepts: three tensors of one dtype, which is float16 or bfloat16
  source: [custom]

- operators: [aclnnInterleaveRope]
  require: >-
    self.dim() == 4 and cos.dim() == 4 and self.size(3) == 64 and cos.size(3) == 64 and
    cos.size(1) == 1 and angles_agree
  accepts: 4 dimensions, heads of 64, and a cos and sin of one shape that all heads share
  status: 561103
  source: [custom]

- operators: &cached [aclnnRopeWithSinCosCache, aclnnRopeWithSinCosCacheV2]
  require: query.dtype in ('float16', 'bfloat16', 'float32') and key.dtype == query.dtype and cache.dtype == query.dtype
  accepts: a query, key and cache of one dtype, which is float16, bfloat16 or float32
  source: [custom]

- operators: *cached
  require: head_size * query.element_size() % 64 == 0 and cache.size(1) * query.element_size() % 64 == 0
  accepts: a head_size and a cache whose widths are multiples of 32, or of 16 in float32
  status: 561103
  source: [custom]

- operators: *cached
  require: positions.dim() != 2 or positions.size(0) in (3, 4)
  accepts: positions on 1, 3 or 4 axes
  status: 561103
  source: [custom]

- operators: [aclnnRopeWithSinCosCacheV2]
  require: cache_mode == 0 or positions.dim() != 2 or positions.size(0) != 4
  accepts: no interleaved cache with positions on 4 axes
  status: 561103
  source: [custom]
