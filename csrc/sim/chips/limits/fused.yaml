# The vendor's fused operators, other than attention. A shape that a kernel cannot tile has the status 561103.
chips: [910B, 910C]
limits:

- operators: [aclnnRmsNorm, aclnnAddRmsNorm, aclnnFastGelu, aclnnRotaryPositionEmbedding,
              aclnnRotaryPositionEmbeddingV2, aclnnScaledMaskedSoftmax]
  dtypes: [floats]
  source: [custom]

- operators: [aclnnRmsNorm, aclnnAddRmsNorm, aclnnFastGelu, aclnnGeluV2]
  chips: [910A, 310P]
  dtypes: [float16, float32]
  source: [custom]

- operators: [aclnnSwiGlu, aclnnGeGluV3]
  chips: [910B]
  dtypes: [floats]
  source: [custom]

- operators: [aclnnRmsNorm]
  require: gamma.dtype in (self.dtype, 'float32')
  accepts: a gamma of the input's dtype or float32
  source: [custom]

- operators: [aclnnRmsNorm]
  chips: [910A, 310P]
  require: gamma.dtype == self.dtype
  accepts: a gamma of the input's dtype
  source: [custom]

- operators: [aclnnRmsNorm]
  chips: [310P]
  require: self.size(-1) * self.element_size() >= 32
  accepts: a last dimension of at least 32 bytes
  status: 561103
  source: [custom]

- operators: [aclnnAddRmsNorm]
  require: gamma.dtype == x1.dtype
  accepts: a gamma of the input's dtype
  source: [custom]

- operators: [aclnnAddRmsNorm]
  require: x1.numel() > 0
  accepts: no empty tensor
  source: [custom]

- operators: [aclnnSwiGlu]
  chips: [910B]
  require: self.numel() > 0
  accepts: no empty tensor
  source: [custom]

- operators: [aclnnRotaryPositionEmbedding, aclnnRotaryPositionEmbeddingV2]
  require: self.dim() in (3, 4) and cos.dim() in (3, 4) and sin.dim() in (3, 4)
  accepts: tensors of 3 or 4 dimensions
  source: [custom]

- operators: [aclnnRotaryPositionEmbedding, aclnnRotaryPositionEmbeddingV2]
  require: self.size(-1) < 896 and self.size(-1) % 2 == 0
  accepts: an even head size below 896
  status: 561103
  source: [custom]

# The layout is not passed, so any one of the leading dimensions may be the sequence.
- operators: [aclnnRotaryPositionEmbedding, aclnnRotaryPositionEmbeddingV2]
  require: (self.size(-4) >= 1000) + (self.size(-3) >= 1000) + (self.size(-2) >= 1000) <= 1
  accepts: a batch size and a number of heads below 1000
  status: 561103
  source: [custom]

- operators: [aclnnRotaryPositionEmbedding, aclnnRotaryPositionEmbeddingV2]
  require: self.size(-4) == cos.size(-4) or cos.size(-3) == 1 or cos.size(-2) == 1
  accepts: angles that vary with the batch if they vary with the head
  status: 561103
  source: [custom]

- operators: [aclnnRotaryPositionEmbedding, aclnnRotaryPositionEmbeddingV2]
  require: mode != 1 or (cos.size(-4) > 1) + (cos.size(-3) > 1) + (cos.size(-2) > 1) <= 1
  accepts: interleaved angles that vary only with the position
  status: 561103
  source: [custom]

- operators: [aclnnRotaryPositionEmbedding, aclnnRotaryPositionEmbeddingV2]
  require: mode != 1 or self.numel() < 1000 * cos.numel() or self.numel() == 0
  accepts: interleaving only if the batch size times the number of heads is below 1000
  status: 561103
  source: [custom]

# The input is passed only if the gradients of the angles are wanted.
- operators: [aclnnRotaryPositionEmbeddingGrad]
  require: self.numel() <= 1024 * cos.numel()
  accepts: gradients of the angles only if the batch size times the number of heads is at most 1024
  status: 561103
  source: [custom]

- operators: [aclnnScaledMaskedSoftmax]
  chips: [910B, 910C, 910A, 310P]
  of: mask
  dtypes: [bool]
  source: [custom]

- operators: [aclnnScaledMaskedSoftmax]
  chips: [910B, 910C, 910A, 310P]
  require: >-
    32 <= self.size(-2) <= 4096 and self.size(-2) % 32 == 0 and
    32 <= self.size(-1) <= 4096 and self.size(-1) % 32 == 0
  accepts: two last sizes that are multiples of 32, from 32 to 4096
  status: 561103
  source: [custom]
