# The CANN versions, oldest first, each with the operators that torch_npu first calls in its release for that version.
# A toolkit may have had an operator before that. One that is not listed is in every version.
8.1.RC1:
  # Older branches of torch_npu do not call aclnnMaxPool2dWithIndices or its backward, but DIOPI did in 2024.
  operators: []
  source: [op-plugin-branches, diopi]
8.2.RC1:
  operators: [aclnnAdaptiveMaxPool2dBackward, aclnnAddRmsNormQuant, aclnnApplyTopKTopP, aclnnGroupedMatmulV5,
              aclnnGroupedMatmulWeightNz, aclnnLogit, aclnnLogitGrad, aclnnMoeDistributeCombineV2,
              aclnnMoeDistributeDispatchV2, aclnnMoeTokenPermute, aclnnMoeTokenUnpermute, aclnnQuantMatmulV5,
              aclnnScaledMaskedSoftmax, aclnnTransQuantParamV3, aclnnTransposeBatchMatMul]
  source: [op-plugin-branches]
8.3.RC1:
  # DIOPI also called aclnnSplitWithSize in 2024.
  operators: [aclnnAddRmsNormDynamicQuantV2, aclnnAddRmsNormQuantV2, aclnnAddmmWeightNz, aclnnAllGatherMatmulV2,
              aclnnApplyRotaryPosEmbV2, aclnnDropoutGenMaskV2Tensor, aclnnFlashAttentionUnpaddingScoreGradV4,
              aclnnFlashAttentionVarLenScoreV4, aclnnFusedCrossEntropyLossWithMaxSum, aclnnFusedInferAttentionScoreV4,
              aclnnFusedLinearCrossEntropyLossGrad, aclnnFusedLinearOnlineMaxSum, aclnnIndexFill, aclnnInplaceIndexFill,
              aclnnInplaceNormalTensor, aclnnInplaceRandomTensor, aclnnInplaceUniformTensor, aclnnMatmulReduceScatterV2,
              aclnnMatmulWeightNz, aclnnMoeInitRoutingV2, aclnnMoeTokenPermuteGrad, aclnnMoeTokenUnpermuteGrad,
              aclnnMultinomialTensor, aclnnQuantize, aclnnScatterPaKvCache, aclnnUnfoldGrad]
  source: [op-plugin-branches]
8.5.0:
  operators: [aclnnClippedSwiglu, aclnnFastGelu, aclnnFastGeluBackward, aclnnFlashAttentionScoreGradV3,
              aclnnFlashAttentionScoreV3, aclnnFlashAttentionUnpaddingScoreGradV5, aclnnFlashAttentionVarLenScoreV5,
              aclnnGeluMul, aclnnGroupedMatmulSwigluQuantWeightNzV2, aclnnKvRmsNormRopeCacheV2]
  source: [op-plugin-branches]
9.0.0:
  operators: [aclnnBatchNormReduce, aclnnCdist, aclnnCdistBackward, aclnnChunkCat, aclnnDropoutGenMask,
              aclnnDynamicQuantV3, aclnnFastLayerNorm, aclnnGatherPaKvCache, aclnnGroupedMatmulSwigluQuantV2,
              aclnnInplaceAddRmsNorm, aclnnKlDivTargetBackward, aclnnLeftShift, aclnnLeftShifts, aclnnLinalgCholesky,
              aclnnLogSpace, aclnnMaskedScale, aclnnRightShift, aclnnRopeWithSinCosCacheV2,
              aclnnRotaryPositionEmbeddingV2, aclnnScaledMaskedSoftmaxBackward, aclnnSvd, aclnnSyncBatchNormGatherStats,
              aclnnThnnFusedLstmCell, aclnnThnnFusedLstmCellBackward]
  source: [op-plugin-branches]
9.1.0:
  operators: [aclnnBucketize, aclnnHardswishBackwardV2, aclnnInplaceRandomWithoutFromToTensor,
              aclnnMoeGatingTopKBackward, aclnnNpuFormatCast]
  source: [op-plugin-branches]
# These are called only by the development branch, which also tests for this version.
9.2.0:
  operators: [aclnnFusedSgd, aclnnInplaceScatterReduce, aclnnMoeFinalizeRoutingV4, aclnnRepeatInterleaveTensor,
              aclnnScatterReduce]
  source: [op-plugin-branches]
