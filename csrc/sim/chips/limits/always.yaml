# Limits that hold with no chip named, and so under every chip. A limit added here stops programs that ran before.
chips: [910B, 910C]
always: true
limits:

# The pages list neither float64 nor complex for these, and the backward operators go with their forward ones.
- operators: [aclnnMm, aclnnBatchMatMul, aclnnAddmm, aclnnInplaceAddmm, aclnnMatmul, aclnnConvolution,
              aclnnConvolutionBackward, aclnnAvgPool2d, aclnnAvgPool2dBackward, aclnnMaxPool2dWithIndices,
              aclnnMaxPool2dWithIndicesBackward, aclnnMaxPool2dWithMask, aclnnMaxPool2dWithMaskBackward,
              aclnnAdaptiveAvgPool2d, aclnnAdaptiveAvgPool2dBackward, aclnnAdaptiveMaxPool2d,
              aclnnAdaptiveMaxPool2dBackward, aclnnLayerNorm, aclnnLayerNormBackward, aclnnBatchNorm,
              aclnnBatchNormBackward, aclnnBatchNormElemt, aclnnBatchNormElemtBackward,
              aclnnBatchNormGatherStatsWithCounts, aclnnBatchNormReduce, aclnnBatchNormReduceBackward,
              aclnnBatchNormStats, aclnnGroupNorm, aclnnGroupNormBackward, aclnnGelu, aclnnGeluBackward,
              aclnnGeluBackwardV2, aclnnGeluV2, aclnnSilu, aclnnSiluBackward, aclnnLogSoftmax, aclnnLogSoftmaxBackward,
              aclnnVarCorrection, aclnnVarMean, aclnnNorm, aclnnNLLLoss, aclnnNLLLoss2d, aclnnNLLLoss2dBackward,
              aclnnNLLLossBackward, aclnnMseLoss, aclnnMseLossBackward, aclnnFlashAttentionScore,
              aclnnFlashAttentionScoreV3, aclnnFlashAttentionScoreGrad, aclnnFlashAttentionScoreGradV3,
              aclnnFlashAttentionUnpaddingScoreGrad, aclnnFlashAttentionUnpaddingScoreGradV4,
              aclnnFlashAttentionUnpaddingScoreGradV5, aclnnFlashAttentionVarLenScore, aclnnFlashAttentionVarLenScoreV4,
              aclnnFlashAttentionVarLenScoreV5, aclnnNormalFloatTensor, aclnnNormalTensorFloat, aclnnNormalTensorTensor,
              aclnnMultinomial]
  of: every
  dtypes: [floats]
  refused: [float64, complex]
  source: [api]

- operators: [aclnnLinalgVectorNorm]
  of: every
  dtypes: [floats, float64]
  refused: [complex]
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

- operators: [aclnnGather]
  of: every
  dtypes: [floats, float64, integers, bool]
  refused: [complex128]
  source: [vllm-omni-6571]
