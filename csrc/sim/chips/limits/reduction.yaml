# Reductions and sorting.
chips: [910B, 910C]
limits:

- operators: [aclnnMaxDim, aclnnMinDim]
  dtypes: [floats, int64, bool]
  source: [api, diopi, skips]

- operators: [aclnnReduceNansum]
  dtypes: [floats, integers, bool]
  source: [api, skips]

- operators: [aclnnStd]
  dtypes: [floats]
  source: [api, diopi, skips]

- operators: [aclnnStd]
  require: self.dim() >= 1
  accepts: a tensor with at least one dimension
  source: [api]

- operators: [aclnnCumprod]
  of: result
  dtypes: [floats, float64, integers]
  source: [api]

- operators: [aclnnSort]
  dtypes: [floats, integers]
  source: [api, diopi, op-plugin]

- operators: [aclnnTopk]
  require: self.dim() >= 1
  accepts: a tensor with at least one dimension
  source: [api]

- operators: [aclnnKthvalue]
  dtypes: [floats, int32]
  source: [api, skips]

- operators: [aclnnMedian, aclnnMedianDim]
  dtypes: [floats, integers]
  source: [api, skips]

- operators: [aclnnMedianDim]
  with: [bfloat16]
  require: self.dim() == 0 or self.size(dim) != 1
  accepts: only a dimension whose size is not 1
  source: [api]

- operators: [aclnnHistc]
  dtypes: [floats]
  refused: [float64]
  source: [api]

- operators: [aclnnUniqueDim]
  dtypes: [bfloat16, float32, float64, integers, bool]
  refused: [float16]
  source: [api]

- operators: [aclnnNonzero, aclnnNonzeroV2]
  dtypes: [floats, float64, integers, bool]
  refused: [complex]
  source: [api]

- operators: [aclnnLinalgVectorNorm]
  of: every
  dtypes: [floats, float64]
  refused: [complex]
  source: [api]
