# The chips, and the SoCs that each is sold as. A figure that no source gives is left out.
# With no chip named, the simulator reports the first chip's default SoC.
# `covers` has the operators for which the sources were read and speak of this chip. A run can pass only within those.
#
# `memory_mib` is the total that a card reports, and `usable_mib` the most that a process is known to have had when its
# memory ran out. Where that is left out, no card's report was found, and the total is the nominal one.
# `buffer_bytes` is the size of a vector core's on-chip buffer, the UB.
910B:
  title: Atlas A2
  aliases: [A2]
  default: Ascend910B4
  buffer_bytes: 196608
  socs:
    Ascend910B1: {memory_mib: 62420, usable_mib: 62054}
    Ascend910B2: {cube_cores: 24, vector_cores: 48, memory_mib: 62420, usable_mib: 62054}
    Ascend910B2C: {cube_cores: 24, vector_cores: 48, memory_mib: 62420, usable_mib: 62054}
    Ascend910B3: {cube_cores: 20, vector_cores: 40, memory_mib: 62420, usable_mib: 62054}
    Ascend910B4: {cube_cores: 20, vector_cores: 40, memory_mib: 30208, usable_mib: 29389}
    Ascend910B4-1: {cube_cores: 20, vector_cores: 40, memory_mib: 62420, usable_mib: 62054}
  covers: {operators: all}
  source: [torch-npu, hami, pto-dsl-109, llamafactory-4277, llamafactory-5491, vllm-ascend-1127, vllm-ascend-1670,
           triton-ascend]

# Only the 9382's figures are a card's own. The other cores are from a table that names no model. No report shows the
# most that a process can have, so the runtime is taken to keep what it does on an A2.
910C:
  title: Atlas A3
  aliases: [A3]
  default: Ascend910_9391
  buffer_bytes: 196608
  socs:
    Ascend910_9391: &a3 {cube_cores: 20, memory_mib: 62740, usable_mib: 62374}
    Ascend910_9392: *a3
    Ascend910_9381: *a3
    Ascend910_9382: {cube_cores: 24, vector_cores: 48, memory_mib: 62740, usable_mib: 62374}
    Ascend910_9372: *a3
    Ascend910_9362: *a3
    Ascend910_9363: *a3
  covers:
    operators: all
    except: [HcclAllReduce, HcclReduce, HcclReduceScatter, aclnnAdaptiveAvgPool2d, aclnnAddLayerNorm, aclnnAvgPool2d,
             aclnnConvolution, aclnnDeepNorm, aclnnDeepNormGrad, aclnnFlashAttentionScore, aclnnFlashAttentionScoreGrad,
             aclnnFlashAttentionScoreGradV3, aclnnFlashAttentionScoreV3, aclnnFlashAttentionUnpaddingScoreGrad,
             aclnnFlashAttentionUnpaddingScoreGradV4, aclnnFlashAttentionUnpaddingScoreGradV5,
             aclnnFlashAttentionVarLenScore, aclnnFlashAttentionVarLenScoreV4, aclnnFlashAttentionVarLenScoreV5,
             aclnnGatherPaKvCache, aclnnGeGluV3, aclnnGeGluV3Backward, aclnnGroupNormSilu, aclnnIncreFlashAttentionV4,
             aclnnInplaceAddRmsNorm, aclnnMaxPool2dWithIndicesBackward, aclnnMoeComputeExpertTokens,
             aclnnMoeFinalizeRoutingV2, aclnnMoeFinalizeRoutingV4, aclnnSwiGlu, aclnnSwiGluGrad, rtKernelLaunch]
  source: [torch-npu, hami, sglang-29838, ascend-sglang-754]

# A bare Ascend910B is of this first generation.
910A:
  title: Atlas training series
  aliases: []
  default: Ascend910A
  socs:
    Ascend910PremiumA: {}
    Ascend910ProA: {}
    Ascend910A: {cube_cores: 30, memory_mib: 32768}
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
    Ascend310P3: {cube_cores: 8, memory_mib: 24576}
    Ascend310P4: {}
    Ascend310P5: {}
    Ascend310P7: {}
  covers: {operators: []}
  source: [torch-npu, hami]
