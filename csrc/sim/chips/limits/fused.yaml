# The vendor's fused norms and activations. A shape that a kernel cannot tile has the status 561103.
chips: [910B, 910C]
limits:

- operators: [aclnnRmsNorm, aclnnAddRmsNorm, aclnnGemmaRmsNorm, aclnnFastGelu, aclnnGeluMul, aclnnClippedSwiglu,
              aclnnScaledMaskedSoftmax]
  dtypes: [floats]
  source: [custom]

- operators: [aclnnRmsNorm, aclnnAddRmsNorm, aclnnFastGelu, aclnnGeluV2, aclnnGeluMul, aclnnGroupNormSilu,
              aclnnScaledMaskedSoftmax]
  chips: [910A, 310P]
  dtypes: [float16, float32]
  source: [custom]

- operators: [aclnnSwiGlu, aclnnGeGluV3, aclnnGroupNormSilu]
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
  chips: [910B, 910C, 310P]
  require: gamma.dtype == x1.dtype and x1.numel() > 0
  accepts: a gamma of the input's dtype, and no empty tensor
  source: [custom]

- operators: [aclnnGemmaRmsNorm]
  require: gamma.dtype == self.dtype and self.numel() > 0
  accepts: a gamma of the input's dtype, and no empty tensor
  source: [docstrings]

- operators: [aclnnGroupNormSilu]
  chips: [910B, 310P]
  require: self.numel() > 0 and eps > 0
  accepts: no empty tensor, and an eps above 0
  source: [custom]

- operators: [aclnnGroupNormSilu]
  chips: [910B, 310P]
  require: gamma.dtype == beta.dtype and gamma.element_size() >= self.element_size()
  accepts: a weight and bias of one dtype, as precise as the input's
  source: [custom]

- operators: [aclnnSwiGlu]
  chips: [910B]
  require: self.numel() > 0
  accepts: no empty tensor
  source: [custom]

- operators: [aclnnClippedSwiglu]
  require: self.dim() >= 2
  accepts: an input of 2 or more dimensions
  source: [custom]

- operators: [aclnnClippedSwiglu]
  of: group_sizes
  dtypes: [int64]
  source: [custom]

- operators: [aclnnGeluMul]
  chips: [910B, 910C, 910A, 310P]
  require: self.dim() >= 2 and self.size(-1) <= 1024 and self.numel() <= 200000 * self.size(-1)
  accepts: 2 or more dimensions, and at most 200,000 rows of at most 1024
  status: 561103
  source: [custom]

- operators: [aclnnScaledMaskedSoftmax]
  chips: [910B, 910C, 910A, 310P]
  of: mask
  dtypes: [bool]
  source: [custom]

- operators: [aclnnScaledMaskedSoftmax]
  chips: [910B, 910C, 910A, 310P]
  require: not triangular
  accepts: only fixed_triu_mask=False
  source: [custom]

- operators: [aclnnScaledMaskedSoftmax]
  chips: [910B, 910C, 910A, 310P]
  require: >-
    32 <= self.size(-2) <= 4096 and self.size(-2) % 32 == 0 and
    32 <= self.size(-1) <= 4096 and self.size(-1) % 32 == 0
  accepts: two last sizes that are multiples of 32, from 32 to 4096
  status: 561103
  source: [custom]
