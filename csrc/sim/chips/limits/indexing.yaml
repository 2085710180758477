# Indexing, copies and factories.
chips: [910B, 910C]
limits:

- operators: [aclnnIndex]
  dtypes: [floats, float64, integers, bool]
  refused: [complex]
  source: [vllm-omni-4911, diffusers-12979]

- operators: [aclnnGather]
  dtypes: [floats, float64, integers, bool]
  refused: [complex]
  source: [api, vllm-omni-6571]

- operators: [aclnnIndexAdd]
  dtypes: [floats, float64, integers, bool]
  refused: [complex]
  source: [api]

- operators: [aclnnIndexFill, aclnnInplaceIndexFill, aclnnIndexFillTensor, aclnnInplaceIndexFillTensor]
  dtypes: [floats, int32, int64, bool]
  source: [api]

- operators: [aclnnIndexFill, aclnnInplaceIndexFill, aclnnIndexFillTensor, aclnnInplaceIndexFillTensor]
  chips: [310P]
  refused: [int32]
  source: [vllm-ascend-11191]

- operators: [aclnnEmbeddingDenseBackward]
  dtypes: [floats]
  source: [api, diopi]

- operators: [aclnnEmbeddingRenorm]
  require: limit >= 0
  accepts: a largest norm that is not negative
  source: [api]

- operators: [aclnnRepeatInterleave, aclnnRepeatInterleaveWithDim, aclnnRepeatInterleaveInt,
              aclnnRepeatInterleaveIntWithDim]
  dtypes: [floats, integers, bool]
  source: [api, diffusers-10428]

- operators: [aclnnRepeat]
  require: above_one(repeats) <= (4 if repeats[0] > 1 else 3)
  accepts: repeats in at most three dimensions besides the first
  source: [api, diopi]

- operators: [aclnnRoll]
  dtypes: [floats, int32, int64, bool]
  refused: [float64, int16]
  source: [api]

- operators: [aclnnIm2col]
  dtypes: [floats]
  refused: [float64]
  source: [api]

- operators: [aclnnIm2colBackward]
  dtypes: [floats]
  refused: [float64]
  source: [api, diopi]

- operators: [aclnnInplaceCopy]
  with: [int16]
  rank: 5
  source: [api]

- operators: [aclnnArange]
  of: result
  dtypes: [floats, float64, int32, int64]
  source: [api]

- operators: [aclnnInplaceNormal, aclnnNormalFloatFloat]
  of: every
  dtypes: [floats, float64, integers, bool]
  refused: [complex]
  source: [flaggems-3267, skips]

- operators: [aclnnRepeatInterleave, aclnnRepeatInterleaveGrad, aclnnRepeatInterleaveInt,
              aclnnRepeatInterleaveIntWithDim, aclnnRepeatInterleaveTensor, aclnnRepeatInterleaveWithDim]
  of: every
  dtypes: [floats, integers, bool]
  refused: [float64]
  source: [diffusers-10428, skips]
