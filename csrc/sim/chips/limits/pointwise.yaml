chips: [910B, 910C]
limits:

# Unary operators.
- operators: [aclnnNeg]
  dtypes: [floats, float64, int8, int32, int64, complex]
  source: [api, diopi, skips]

- operators: [aclnnSign]
  dtypes: [floats, float64, int32, int64, bool, complex]
  source: [api, diopi, skips]

- operators: [aclnnExp, aclnnInplaceExp]
  dtypes: [floats, float64, int64, bool, complex]
  source: [api, diopi, skips]

- operators: [aclnnErf, aclnnInplaceErf]
  dtypes: [floats, float64, int64, bool]
  source: [api, diopi, skips]

- operators: [aclnnErfc, aclnnInplaceErfc, aclnnExpm1, aclnnInplaceExpm1]
  dtypes: [floats, float64, int64, bool]
  source: [api, skips]

- operators: [aclnnErfinv, aclnnInplaceErfinv]
  dtypes: [floats, integers, bool]
  source: [api, diopi, skips]

- operators: [aclnnRound]
  dtypes: [floats, float64, int32, int64]
  source: [api, skips]

- operators: [aclnnFrac, aclnnInplaceFrac, aclnnTrunc]
  dtypes: [floats]
  refused: [float64]
  source: [api, skips]

- operators: [aclnnLogit]
  dtypes: [floats]
  source: [api]

# The pages list complex for the functions beside these, such as cos and atanh.
- operators: [aclnnAcos, aclnnInplaceAcos, aclnnAsin, aclnnInplaceAsin, aclnnAtan, aclnnInplaceAtan, aclnnExp2,
              aclnnInplaceExp2, aclnnLog1p, aclnnInplaceLog1p, aclnnTanh, aclnnInplaceTanh]
  dtypes: [floats, float64, integers, bool]
  refused: [complex]
  source: [api, skips]

# Operators that promote are judged by their result.
- operators: [aclnnAdds, aclnnInplaceAdds]
  of: result
  dtypes: [floats, float64, integers, bool, complex64, complex128]
  source: [ascend-158]

- operators: [aclnnAdd, aclnnInplaceAdd, aclnnSub, aclnnInplaceSub, aclnnSubs, aclnnInplaceSubs, aclnnMul,
              aclnnInplaceMul, aclnnMuls, aclnnInplaceMuls]
  of: result
  dtypes: [floats, float64, integers, bool, complex]
  refused: [uint32, uint64]
  source: [api, ascend-158]

- operators: [aclnnFmodTensor, aclnnInplaceFmodTensor, aclnnFmodScalar, aclnnInplaceFmodScalar]
  of: result
  dtypes: [floats, float64, uint8, int8, int32, int64]
  source: [api, skips]

# DIOPI casts int16 away as well, but the pages list it.
- operators: [aclnnRemainderTensorTensor, aclnnInplaceRemainderTensorTensor, aclnnRemainderTensorScalar,
              aclnnInplaceRemainderTensorScalar, aclnnRemainderScalarTensor]
  of: result
  dtypes: [floats, float64, int16, int32, int64]
  source: [api, diopi, skips]

- operators: [aclnnLogAddExp, aclnnLogAddExp2]
  of: result
  dtypes: [floats]
  refused: [float64, complex]
  source: [api, skips]

- operators: [aclnnAddcmul, aclnnInplaceAddcmul]
  of: result
  dtypes: [floats, float64, uint8, int8, int32, int64]
  source: [api, diopi, skips]

- operators: [aclnnAddcmul]
  with: [float64, uint8, int8, int64]
  require: out.numel() in (self.numel(), tensor1.numel(), tensor2.numel())
  accepts: no call that broadcasts all three tensors
  source: [api]

- operators: [aclnnAddcdiv, aclnnInplaceAddcdiv]
  of: result
  dtypes: [floats, float64, int64]
  refused: [complex]
  source: [api, skips]

- operators: [aclnnLerp, aclnnInplaceLerp, aclnnLerps, aclnnInplaceLerps]
  of: result
  dtypes: [floats]
  source: [api, diopi]

- operators: [aclnnClamp, aclnnClampMin, aclnnClampMax, aclnnInplaceClampMax, aclnnClampTensor, aclnnClampMinTensor,
              aclnnInplaceClampMinTensor, aclnnClampMaxTensor, aclnnInplaceClampMaxTensor]
  of: result
  dtypes: [floats, float64, integers]
  refused: [bool]
  source: [api, skips]

- operators: [aclnnPolar]
  dtypes: [float32]
  refused: [float64]
  source: [api, skips]

- operators: [aclnnPolar]
  require: length.dim() == angle.dim()
  accepts: two tensors with the same number of dimensions
  source: [api]

- operators: [aclnnIsClose]
  of: every
  dtypes: [floats, float64, integers, bool]
  refused: [complex]
  source: [api, skips]

- operators: [aclnnSWhere]
  rank: 7
  source: [api]

- operators: [aclnnInplaceMaskedFillScalar, aclnnInplaceMaskedFillTensor]
  dtypes: [floats, int8, int32, int64, bool]
  source: [api, diopi, op-plugin]

- operators: [aclnnInplaceMaskedFillScalar, aclnnInplaceMaskedFillTensor]
  of: mask
  dtypes: [bool]
  refused: [floats, float64, int16, int32, int64, complex]
  source: [ascend-45]

# Activations.
- operators: [aclnnRelu, aclnnInplaceRelu]
  dtypes: [floats, uint8, int8, int32, int64]
  source: [api, diopi, skips]

- operators: [aclnnThreshold, aclnnInplaceThreshold]
  dtypes: [floats, integers]
  source: [api, diopi, skips]

- operators: [aclnnHardswish, aclnnInplaceHardswish, aclnnHardswishBackward, aclnnHardswishBackwardV2]
  dtypes: [floats]
  source: [api, diopi, skips]

- operators: [aclnnCelu, aclnnInplaceCelu, aclnnHardshrink, aclnnLogSigmoid, aclnnLogSigmoidForward, aclnnMish,
              aclnnInplaceMish, aclnnPrelu, aclnnSoftplus, aclnnSoftshrink]
  dtypes: [floats]
  source: [api, skips]

- operators: [aclnnHardsigmoid, aclnnInplaceHardsigmoid]
  dtypes: [floats, int32]
  source: [api, skips]

- operators: [aclnnRReluWithNoise, aclnnInplaceRReluWithNoise]
  dtypes: [floats]
  source: [api]
