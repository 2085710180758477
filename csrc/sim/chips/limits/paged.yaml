# Attention for serving, and its paged cache.
chips: [910B, 910C]
limits:

- operators: [aclnnFusedInferAttentionScoreV3, aclnnFusedInferAttentionScoreV4]
  dtypes: [float16, bfloat16, int8]
  source: [custom]

- operators: [aclnnFusedInferAttentionScoreV3, aclnnFusedInferAttentionScoreV4, aclnnIncreFlashAttentionV4]
  require: block_table.dim() != 2 or (block_size % 16 == 0 and block_size <= 1024)
  accepts: blocks of a multiple of 16 tokens, up to 1024
  status: 561002
  source: [custom]

- operators: [aclnnFusedInferAttentionScoreV3, aclnnFusedInferAttentionScoreV4, aclnnIncreFlashAttentionV4]
  of: block_table
  dtypes: [int32]
  source: [custom]

- operators: [aclnnFusedInferAttentionScoreV3, aclnnFusedInferAttentionScoreV4]
  require: heads <= 256 and query.size(-1) <= 512 * (heads if layout in ('BSH', 'BSH_BNSD', 'BSH_NBSD') else 1)
  accepts: at most 256 heads, of a size of at most 512
  status: 561002
  source: [custom]

- operators: [aclnnKvRmsNormRopeCache, aclnnKvRmsNormRopeCacheV2]
  chips: [910B, 910C]
  dtypes: [float16, bfloat16]
  source: [custom]

- operators: [aclnnKvRmsNormRopeCache]
  chips: [910B, 910C]
  require: gamma.size(0) == 512 and cos.size(-1) == 64
  accepts: 512 features to norm and 64 to rotate
  source: [custom]
