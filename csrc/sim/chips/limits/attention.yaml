# Fused attention for training. A shape that a kernel cannot tile has the status 561103.
chips: [910B]
terms:
  queries: query.size(0 if layout == 'SBH' else 2 if layout == 'BNSD' else 1)
  keys: key.size(0 if layout == 'SBH' else 2 if layout == 'BNSD' else 1)
  has_prefix: sparse_mode in (5, 6) and len(prefix) > 0
limits:

- operators: &forward [aclnnFlashAttentionScore, aclnnFlashAttentionScoreV3, aclnnFlashAttentionVarLenScore,
                       aclnnFlashAttentionVarLenScoreV4, aclnnFlashAttentionVarLenScoreV5]
  of: atten_mask
  dtypes: [bool, uint8]
  source: [custom]

- operators: *forward
  require: padding_mask is None
  accepts: no padding_mask
  source: [custom]

- operators: *forward
  require: pse.dtype == query.dtype
  accepts: a pse of the query's dtype
  source: [custom]

- operators: *forward
  require: query.size(-1) <= 768 * (heads if layout in ('BSH', 'SBH') else 1)
  accepts: a head size of at most 768
  status: 561103
  source: [custom]

- operators: *forward
  require: value.size(-1) <= key.size(-1)
  accepts: values whose head size is at most that of the keys
  status: 561103
  source: [custom]

# Padded batches. From sparse mode 2 on, the mask is a fixed triangle.
- operators: [aclnnFlashAttentionScore, aclnnFlashAttentionScoreV3, aclnnFlashAttentionScoreGrad,
              aclnnFlashAttentionScoreGradV3]
  require: >-
    atten_mask.dim() in (2, 4) and (sparse_mode >= 2 or
      atten_mask.size(-2) == queries and
      (atten_mask.size(-3) == 1 or atten_mask.size(-4) == query.size(1 if layout == 'SBH' else 0)))
  accepts: a mask of shape [B, N, Sq, Skv], [B, 1, Sq, Skv], [1, 1, Sq, Skv] or [Sq, Skv]
  status: 561103
  source: [custom, torch-fl, vllm-ascend-6573, diffusers-13490]

- operators: &padded [aclnnFlashAttentionScore, aclnnFlashAttentionScoreV3]
  require: pse.dim() == 4 and pse.size(1) == heads
  accepts: a pse of shape [B, N, Sq, Skv], [B, N, 1, Skv] or [1, N, Sq, Skv]
  status: 561103
  source: [custom]

- operators: *padded
  require: 0 <= sparse_mode <= 6
  accepts: sparse modes 0 to 6, unless the layout is TND
  source: [custom, op-plugin]

- operators: *padded
  require: query.size(1 if layout == 'SBH' else 0) <= 2 ** 21 and queries <= 2 ** 20 and keys <= 2 ** 20
  accepts: a batch of at most 2,097,152, and sequences of at most 1,048,576
  status: 561103
  source: [custom]

- operators: *padded
  require: not has_prefix or query.size(1 if layout == 'SBH' else 0) <= 32
  accepts: prefixes for a batch of at most 32
  status: 561103
  source: [custom]

- operators: *padded
  require: not has_prefix or (max(prefix) <= keys and min(prefix) >= 0 and min(prefix) >= keys - queries)
  accepts: prefixes from Skv - Sq, or 0, to Skv
  status: 561103
  source: [custom]

# Sequences that are laid end to end.
- operators: &packed [aclnnFlashAttentionVarLenScore, aclnnFlashAttentionVarLenScoreV4,
                      aclnnFlashAttentionVarLenScoreV5]
  require: atten_mask.dim() == 2
  accepts: a mask of shape [Sq, Skv]
  status: 561103
  source: [custom]

- operators: *packed
  require: 0 <= sparse_mode <= 8 and sparse_mode != 5
  accepts: sparse modes 0 to 4 and 6 to 8 in the layout TND
  source: [custom, op-plugin]

- operators: *packed
  require: len(query_ends) <= 2048 and query.size(0) <= 2 ** 20
  accepts: at most 2048 sequences and 1,048,576 tokens
  status: 561103
  source: [custom]

- operators: *packed
  require: not has_prefix or len(query_ends) <= 32
  accepts: prefixes for at most 32 sequences
  status: 561103
  source: [custom]

- operators: *packed
  require: pse is None or (sparse_mode not in (7, 8) and least_step(query_ends) != 0)
  accepts: no pse in sparse mode 7 or 8, or with an empty sequence
  status: 561103
  source: [custom]
