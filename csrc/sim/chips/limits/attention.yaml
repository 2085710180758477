# Fused attention. A shape that a kernel cannot tile has the status 561103.
chips: [910B]
limits:

- operators: [aclnnFlashAttentionScore, aclnnFlashAttentionScoreV3, aclnnFlashAttentionVarLenScore,
              aclnnFlashAttentionVarLenScoreV4, aclnnFlashAttentionVarLenScoreV5]
  of: atten_mask
  dtypes: [bool, uint8]
  source: [custom]

# From sparse mode 2 on, the mask is a fixed triangle.
- operators: [aclnnFlashAttentionScore, aclnnFlashAttentionScoreV3, aclnnFlashAttentionScoreGrad,
              aclnnFlashAttentionScoreGradV3]
  require: >-
    atten_mask.dim() in (2, 4) and (sparse_mode >= 2 or
      atten_mask.size(-2) == query.size(0 if layout == 'SBH' else 2 if layout == 'BNSD' else 1) and
      (atten_mask.size(-3) == 1 or atten_mask.size(-4) == query.size(1 if layout == 'SBH' else 0)))
  accepts: a mask of shape [B, N, Sq, Skv], [B, 1, Sq, Skv], [1, 1, Sq, Skv] or [Sq, Skv]
  status: 561103
  source: [custom, torch-fl, vllm-ascend-6573, diffusers-13490]

- operators: [aclnnFlashAttentionVarLenScore, aclnnFlashAttentionVarLenScoreV4, aclnnFlashAttentionVarLenScoreV5]
  require: atten_mask.dim() == 2
  accepts: a mask of shape [Sq, Skv]
  status: 561103
  source: [custom]

- operators: [aclnnFlashAttentionScore, aclnnFlashAttentionScoreV3]
  require: pse.dtype == query.dtype
  accepts: a pse of the query's dtype
  source: [custom]

- operators: [aclnnFlashAttentionScore, aclnnFlashAttentionScoreV3]
  require: pse.dim() == 4 and pse.size(1) == heads
  accepts: a pse of shape [B, N, Sq, Skv], [B, N, 1, Skv] or [1, N, Sq, Skv]
  status: 561103
  source: [custom]

- operators: [aclnnFlashAttentionScore, aclnnFlashAttentionScoreV3, aclnnFlashAttentionVarLenScore,
              aclnnFlashAttentionVarLenScoreV4, aclnnFlashAttentionVarLenScoreV5]
  require: query.size(-1) <= 768 * (heads if layout in ('BSH', 'SBH') else 1)
  accepts: a head size of at most 768
  status: 561103
  source: [custom]

- operators: [aclnnFlashAttentionScore, aclnnFlashAttentionScoreV3, aclnnFlashAttentionVarLenScore,
              aclnnFlashAttentionVarLenScoreV4, aclnnFlashAttentionVarLenScoreV5]
  require: value.size(-1) <= key.size(-1)
  accepts: values whose head size is at most that of the keys
  status: 561103
  source: [custom]

- operators: [aclnnFlashAttentionVarLenScore, aclnnFlashAttentionVarLenScoreV4, aclnnFlashAttentionVarLenScoreV5]
  require: len(query_ends) <= 2048 and query.size(0) <= 2 ** 20
  accepts: at most 2048 sequences and 1,048,576 tokens
  status: 561103
  source: [custom]

# Attention for inference.
- operators: [aclnnPromptFlashAttentionV3]
  chips: [910B, 910C]
  dtypes: [float16, bfloat16, int8]
  source: [custom]

- operators: [aclnnIncreFlashAttentionV4]
  dtypes: [float16, bfloat16]
  source: [custom]

- operators: [aclnnPromptFlashAttentionV3, aclnnIncreFlashAttentionV4]
  chips: [310P]
  dtypes: [float16]
  source: [custom]

- operators: [aclnnPromptFlashAttentionV3, aclnnIncreFlashAttentionV4]
  chips: [910B, 910C, 310P]
  require: heads <= 256 and query.size(-1) <= 512 * (heads if layout == 'BSH' else 1)
  accepts: at most 256 heads, of a size of at most 512
  status: 561103
  source: [custom]

- operators: [aclnnPromptFlashAttentionV3, aclnnIncreFlashAttentionV4]
  chips: [910B, 910C, 310P]
  require: shared_heads == 0 or heads <= 64 * shared_heads
  accepts: at most 64 query heads for each head of the keys
  status: 561103
  source: [custom]

- operators: [aclnnPromptFlashAttentionV3]
  chips: [910B, 910C]
  require: layout not in ('BSH', 'BSND') or query.size(2) * query.size(3) < 65535
  accepts: fewer than 65,535 features in the layouts BSH and BSND
  status: 561103
  source: [custom]

- operators: [aclnnPromptFlashAttentionV3]
  chips: [910B, 910C]
  require: >-
    query.size(0) <= (65536 if query.size(-1) / (heads if layout == 'BSH' else 1) * query.element_size() % 32 == 0
                      else 128) or layout == 'TND'
  accepts: a batch of at most 65,536, or 128 if a head is not a multiple of 32 bytes
  status: 561103
  source: [custom]

- operators: [aclnnPromptFlashAttentionV3]
  chips: [310P]
  require: query.size(0) <= 128
  accepts: a batch of at most 128
  status: 561103
  source: [custom]

- operators: [aclnnIncreFlashAttentionV4]
  require: query.size(0) <= 65535 and key.size(2 if layout == 'BNSD' else 1) <= 262144
  accepts: a batch of at most 65,535, and at most 262,144 keys
  status: 561103
  source: [custom]

- operators: [aclnnIncreFlashAttentionV4]
  chips: [310P]
  require: query.size(0) <= 256 and key.size(2 if layout == 'BNSD' else 1) <= 65536
  accepts: a batch of at most 256, and at most 65,536 keys
  status: 561103
  source: [custom]
