# Matrix products, convolution, pooling, norms and losses.
chips: [910B, 910C]
limits:

- operators: [aclnnMm, aclnnBatchMatMul, aclnnMatmul, aclnnAddmm, aclnnInplaceAddmm, aclnnBaddbmm]
  dtypes: [floats]
  source: [api, diopi]

- operators: [aclnnAddbmm, aclnnMv]
  dtypes: [floats]
  source: [api]

- operators: [aclnnDot]
  dtypes: [floats, uint8, int8, int32]
  source: [api]

- operators: [aclnnMatmul]
  rank: 6
  source: [api]

- operators: [aclnnMatmulWeightNz]
  require: mat2.size(-1) != 1 and mat2.size(-2) != 1
  accepts: no FRACTAL_NZ weight of one row or one column
  source: [vllm-ascend-10014, vllm-ascend-10287, vllm-ascend-16058]

- operators: [aclnnConvolution, aclnnAvgPool2d, aclnnAdaptiveAvgPool2d, aclnnMaxPool2dWithIndices,
              aclnnMaxPool2dWithMask]
  dtypes: [floats]
  source: [api, diopi]

- operators: [aclnnConvolution, aclnnAvgPool2d, aclnnAdaptiveAvgPool2d]
  chips: [910B]
  require: self.dim() != 4 or self.format != 'ND'
  accepts: four dimensions only in the format NCHW
  source: [torch-fl]

- operators: [aclnnAdaptiveAvgPool3d, aclnnMaxPool3dWithArgmax]
  dtypes: [floats]
  source: [api]

- operators: [aclnnAvgPool3d]
  dtypes: [floats]
  refused: [float64]
  source: [api, skips]

- operators: [aclnnMaxPool2dWithIndices, aclnnMaxPool2dWithIndicesBackward, aclnnMaxPool2dWithMask,
              aclnnMaxPool2dWithMaskBackward]
  require: max(dilation) <= 1
  accepts: only a dilation of 1
  source: [api, diopi]

- operators: [aclnnMaxPool3dWithArgmax]
  require: max(dilation) <= 1
  accepts: only a dilation of 1
  source: [api]

# DIOPI says the same of the forward operator, but op-plugin tests that in float16.
- operators: [aclnnMaxPool2dWithIndicesBackward]
  chips: [910B]
  dtypes: [float32]
  source: [diopi]

- operators: [aclnnMaxPool2dWithIndicesBackward]
  chips: [910B]
  of: index
  dtypes: [int32]
  source: [diopi, torch-fl]

- operators: [aclnnMaxUnpool2d]
  require: prod(size) >= self.size(-2) * self.size(-1)
  accepts: an output that is no smaller than the input
  source: [api]

- operators: [aclnnUpsampleBilinear2d]
  dtypes: [floats]
  refused: [float64]
  source: [op-plugin, diopi, skips]

- operators: [aclnnFastLayerNorm]
  dtypes: [floats]
  source: [api]

- operators: [aclnnLayerNorm, aclnnFastLayerNorm]
  with: [float32]
  of: weight
  dtypes: [float32]
  source: [vllm-omni-6664]

- operators: [aclnnGroupNorm]
  require: eps > 0
  accepts: an eps above 0
  source: [api, diopi]

- operators: [aclnnBinaryCrossEntropy, aclnnBinaryCrossEntropyWithLogits, aclnnKlDiv, aclnnMultilabelMarginLoss,
              aclnnSmoothL1Loss, aclnnSoftMarginLoss, aclnnCdist]
  dtypes: [floats]
  refused: [float64, complex]
  source: [api]

- operators: [aclnnL1Loss]
  of: result
  dtypes: [floats, int64]
  refused: [float64]
  source: [api, skips]

- operators: [aclnnKlDiv]
  require: not log_target
  accepts: only log_target=False
  source: [api]

- operators: [aclnnMultilabelMarginLoss]
  require: self.numel() <= 100000
  accepts: at most 100,000 elements
  source: [api]

- operators: [aclnnCtcLoss]
  require: min(target_lengths) >= 1
  accepts: no target of length 0
  source: [api]

# The pages list neither float64 nor complex for these, and the backward operators go with their forward ones.
- operators: [aclnnConvolution, aclnnConvolutionBackward, aclnnAvgPool2d, aclnnAvgPool2dBackward,
              aclnnMaxPool2dWithIndices, aclnnMaxPool2dWithIndicesBackward, aclnnMaxPool2dWithMask,
              aclnnMaxPool2dWithMaskBackward, aclnnAdaptiveAvgPool2d, aclnnAdaptiveAvgPool2dBackward,
              aclnnAdaptiveMaxPool2d, aclnnAdaptiveMaxPool2dBackward, aclnnLayerNorm, aclnnLayerNormBackward,
              aclnnBatchNorm, aclnnBatchNormBackward, aclnnBatchNormElemt, aclnnBatchNormElemtBackward,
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
