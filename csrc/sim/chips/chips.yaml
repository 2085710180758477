# The chips, and the SoCs that each is sold as. A figure that no source gives is left out.
# With no chip named, the simulator reports the first chip's default SoC.
# `covers` has the operators for which the sources were read and speak of this chip. A run can pass only within those.
910B:
  title: Atlas A2
  aliases: [A2]
  default: Ascend910B4
  socs:
    Ascend910B1: {}
    Ascend910B2: {cube_cores: 24, vector_cores: 48, memory_gib: 64}
    Ascend910B2C: {}
    Ascend910B3: {cube_cores: 20, vector_cores: 40, memory_gib: 64}
    Ascend910B4: {cube_cores: 20, vector_cores: 40, memory_gib: 32}
    Ascend910B4-1: {cube_cores: 20, vector_cores: 40, memory_gib: 64}
  covers: {operators: all}
  source: [torch-npu, hami, pto-dsl-109]

# The source does not say which model its figures describe, so they stand for all.
910C:
  title: Atlas A3
  aliases: [A3]
  default: Ascend910_9391
  socs:
    Ascend910_9391: &a3 {cube_cores: 20, memory_gib: 64}
    Ascend910_9392: *a3
    Ascend910_9381: *a3
    Ascend910_9382: *a3
    Ascend910_9372: *a3
    Ascend910_9362: *a3
    Ascend910_9363: *a3
  covers:
    operators: all
    except: [HcclAllReduce, HcclReduce, HcclReduceScatter, aclnnAdaptiveAvgPool2d, aclnnAddLayerNorm,
             aclnnApplyRotaryPosEmb, aclnnApplyRotaryPosEmbV2, aclnnAvgPool2d, aclnnConvolution, aclnnDeepNorm,
             aclnnDeepNormGrad, aclnnDynamicQuantV3, aclnnFlashAttentionScore, aclnnFlashAttentionScoreGrad,
             aclnnFlashAttentionScoreGradV3, aclnnFlashAttentionScoreV3, aclnnFlashAttentionUnpaddingScoreGrad,
             aclnnFlashAttentionUnpaddingScoreGradV4, aclnnFlashAttentionUnpaddingScoreGradV5,
             aclnnFlashAttentionVarLenScore, aclnnFlashAttentionVarLenScoreV4, aclnnFlashAttentionVarLenScoreV5,
             aclnnGatherPaKvCache, aclnnGeGluV3, aclnnGeGluV3Backward, aclnnGemmaRmsNorm, aclnnGroupNormSilu,
             aclnnGroupedMatmulSwigluQuantWeightNzV2, aclnnGroupedMatmulWeightNz, aclnnIncreFlashAttentionV4,
             aclnnInplaceAddRmsNorm, aclnnMaxPool2dWithIndicesBackward, aclnnMoeComputeExpertTokens,
             aclnnMoeFinalizeRoutingV2, aclnnMoeFinalizeRoutingV4, aclnnMoeTokenPermute, aclnnMoeTokenPermuteGrad,
             aclnnMoeTokenUnpermute, aclnnMoeTokenUnpermuteGrad, aclnnNpuFormatCast, aclnnQuantMatmulWeightNz,
             aclnnSwiGlu, aclnnSwiGluGrad, rtKernelLaunch]
  source: [torch-npu, hami]

# A bare Ascend910B is of this first generation.
910A:
  title: Atlas training series
  aliases: []
  default: Ascend910A
  socs:
    Ascend910PremiumA: {}
    Ascend910ProA: {}
    Ascend910A: {cube_cores: 30, memory_gib: 32}
    Ascend910ProB: {}
    Ascend910B: {}
  covers: {operators: []}
  source: [torch-npu, hami]

310P:
  title: Atlas inference series
  aliases: []
  default: Ascend310P3
  socs:
    Ascend310P1: {}
    Ascend310P2: {}
    Ascend310P3: {cube_cores: 8, memory_gib: 24}
    Ascend310P4: {}
    Ascend310P5: {}
    Ascend310P7: {}
  covers: {operators: []}
  source: [torch-npu, hami]
