# Fused attention for inference. A card takes one of four ways through it, each with its own limits: for one query in
# each sequence, for several, for sequences laid end to end, and with a rope (latent attention).
chips: [910B, 910C]
terms:
  is_paged: block_table is not None
  is_packed: layout in ('TND', 'TND_NTD', 'NTD', 'NTD_TND')
  joins_heads: layout in ('BSH', 'BSH_BNSD', 'BSH_NBSD')
  sequence: 2 if layout in ('BNSD', 'BNSD_BSND', 'BNSD_NBSD') else 1
  queries: query.size(sequence)
  keys: key.size(sequence)
  width: query.size(-1) / (heads if joins_heads else 1)
  key_heads: shared_heads if shared_heads else heads
  value_width: value.size(-1) / (key_heads if (value.dim() == 3 if is_paged else joins_heads) else 1)
  is_latent: query_rope is not None
  decodes: not is_packed and not is_latent and queries == 1
  prefills: not is_packed and not is_latent and queries > 1
  filled_blocks: max(key_lengths) + (block_size - max(key_lengths) % block_size) % block_size
  paged_keys: block_table.size(1) * block_size if queries == 1 else filled_blocks
limits:

- operators: &both [aclnnFusedInferAttentionScoreV3, aclnnFusedInferAttentionScoreV4]
  dtypes: [float16, bfloat16, int8]
  source: [custom]

- operators: *both
  require: >-
    is_packed or layout in ('BSH', 'BSND', 'BNSD', 'BSH_BNSD', 'BSND_BNSD', 'BNSD_BSND', 'BSH_NBSD', 'BSND_NBSD',
                            'BNSD_NBSD', 'NSD')
  accepts: the layouts BSH, BSND, BNSD, TND and NTD, and the pairs of layouts that its page lists
  source: [custom]

- operators: *both
  require: heads <= 256 and width <= 512
  accepts: at most 256 heads, of a size of at most 512
  status: 561002
  source: [custom]

- operators: *both
  require: is_latent or heads <= 64 * key_heads
  accepts: at most 64 query heads for each head of the keys, unless there is a rope
  status: 561002
  source: [custom]

- operators: *both
  require: is_packed or query.size(0) <= (65536 if not prefills or width * query.element_size() % 32 == 0 else 128)
  accepts: a batch of at most 65,536, or for several queries 128 if a head is not a multiple of 32 bytes
  status: 561002
  source: [custom]

- operators: *both
  require: is_packed or is_paged or (keys <= (262144 if decodes else 20 * 2 ** 20) and queries <= 20 * 2 ** 20)
  accepts: sequences of at most 20,971,520, and for one query at most 262,144 keys
  status: 561002
  source: [custom]

- operators: *both
  require: not prefills or width * query.element_size() % 16 == 0
  accepts: for several queries, a head that is a multiple of 16 bytes
  status: 561002
  source: [custom]

- operators: *both
  require: layout not in ('BNSD_BSND', 'BSH_NBSD', 'BSND_NBSD', 'BNSD_NBSD') or not decodes
  accepts: another layout for the output only with several queries, or a rope
  status: 561002
  source: [custom]

- operators: *both
  require: layout not in ('BSH_NBSD', 'BSND_NBSD', 'BNSD_NBSD') or queries <= 16
  accepts: the output layout NBSD for at most 16 queries
  status: 561002
  source: [custom]

- operators: *both
  require: decodes or sparse_mode in (0, 1, 2, 3, 4) or (sparse_mode == 9 and is_latent)
  accepts: sparse modes 0 to 4, and 9 with a rope
  status: 561002
  source: [custom]

- operators: *both
  require: 0 <= precision <= (1 if decodes else 3)
  accepts: an inner_precise from 0 to 3, and for one query 0 or 1
  status: 561002
  source: [custom]

- operators: *both
  require: not decodes or antiquant_mode in (0, 1)
  accepts: for one query, an antiquant_mode of 0 or 1
  status: 561002
  source: [custom]

- operators: *both
  require: >-
    0 <= key_antiquant_mode <= (1 if prefills else 5) and
    (value_antiquant_mode == key_antiquant_mode or (key_antiquant_mode == 0 and value_antiquant_mode == 1))
  accepts: one quantization mode for keys and values, or 0 and 1, up to 5 for one query and up to 1 for several
  status: 561002
  source: [custom]

# Masks and biases. From sparse mode 2 on, the mask is a fixed triangle.
- operators: *both
  require: >-
    (atten_mask.dim() != 4 or atten_mask.size(1) == 1) and
    (sparse_mode > 1 or not prefills or atten_mask.size(-2) >= queries)
  accepts: one mask for all heads, with a row for each query
  status: 561002
  source: [custom]

- operators: *both
  require: decodes or sparse_mode not in (2, 3, 4) or atten_mask.numel() == 2048 * 2048
  accepts: in sparse modes 2 to 4, a mask of shape [2048, 2048], [1, 2048, 2048] or [1, 1, 2048, 2048]
  status: 561002
  source: [custom]

- operators: *both
  require: pse_shift.dtype == ('float16' if query.dtype == 'int8' else query.dtype)
  accepts: a pse_shift of the query's dtype
  source: [custom]

- operators: *both
  require: pse_shift is None or (not is_packed and not is_latent and (queries > 1 or width % 16 == 0))
  accepts: no pse_shift with a rope, in the layouts TND and NTD, or for one query unless a head is a multiple of 16
  status: 561002
  source: [custom]

- operators: *both
  require: pse_shift.size(1) == heads and pse_shift.size(2) >= queries
  accepts: a pse_shift of shape [B, N, Sq, Skv] or [1, N, Sq, Skv], or padded beyond it
  status: 561002
  source: [custom]

# A paged cache.
- operators: [aclnnFusedInferAttentionScoreV3, aclnnFusedInferAttentionScoreV4, aclnnIncreFlashAttentionV4]
  chips: [910B, 910C, 310P]
  of: block_table
  dtypes: [int32]
  source: [custom]

- operators: [aclnnFusedInferAttentionScoreV3, aclnnFusedInferAttentionScoreV4, aclnnIncreFlashAttentionV4]
  chips: [910B, 910C, 310P]
  require: not is_paged or (block_size % 16 == 0 and block_size <= 1024)
  accepts: blocks of a multiple of 16 tokens, up to 1024
  status: 561002
  source: [custom]

- operators: *both
  require: not is_paged or is_packed or is_latent or (block_size <= 512 and (decodes or block_size % 128 == 0))
  accepts: for padded batches, blocks of at most 512 tokens, and for several queries a multiple of 128
  status: 561002
  source: [custom]

- operators: *both
  require: not is_paged or is_latent or key.dim() != 4 or layout not in ('BSH', 'BSND')
  accepts: in the layouts BSH and BSND, only a cache of shape [blocks, block_size, H]
  status: 561002
  source: [custom]

- operators: *both
  require: not is_paged or key.dim() != 3 or key.size(2) <= (65535 if prefills else 65536)
  accepts: at most 65,535 features in a cache of 3 dimensions, or 65,536 for one query
  status: 561002
  source: [custom]

- operators: *both
  require: is_packed or block_table.size(0) == query.size(0)
  accepts: a row of the block table for each sequence
  status: 561002
  source: [custom]

- operators: *both
  require: >-
    not is_paged or is_packed or is_latent or len(key_lengths) == 0 or
    ((atten_mask is None or sparse_mode > 1 or atten_mask.size(-1) >= paged_keys) and
     (pse_shift is None or pse_shift.size(-1) >= paged_keys))
  accepts: with a paged cache, a mask and a pse_shift that reach to the end of the last block
  status: 561002
  source: [custom]

# Sequences that are laid end to end.
- operators: *both
  require: not is_packed or (0 < len(query_lengths) <= 4096 and len(key_lengths) > 0)
  accepts: in the layouts TND and NTD, lengths of both queries and keys for 1 to 4096 sequences
  status: 561002
  source: [custom]

- operators: *both
  require: >-
    not is_packed or len(query_lengths) == 0 or
    query_lengths[-1] == query.size(1 if layout in ('NTD', 'NTD_TND') else 0)
  accepts: in the layouts TND and NTD, cumulative query lengths that end at T
  status: 561002
  source: [vllm-ascend-6524, vllm-ascend-6285]

# The page leaves out 256, which sglang found to work.
- operators: *both
  require: >-
    not is_packed or is_latent or value.dim() == 5 or
    (width in (64, 128, 192, 256) and value_width == width) or (width == 192 and value_width == 128)
  accepts: in the layouts TND and NTD, heads of 64, 128, 192 or 256, or of 192 with values of 128
  status: 561002
  source: [custom, vllm-ascend-9632, sglang-28635]

- operators: *both
  require: not is_packed or is_latent or heads != key_heads or precision <= (1 if query.dtype == 'float16' else 0)
  accepts: in the layouts TND and NTD with keys for each head, an inner_precise of 0, or in float16 also 1
  status: 561002
  source: [custom]

# Latent attention.
- operators: *both
  require: width in (128, 512) and query_rope.size(-1) == 64 * (heads if joins_heads else 1)
  accepts: with a rope, heads of 128 or 512 and a rope of 64
  status: 561002
  source: [custom]

- operators: *both
  require: query.dtype == 'int8' or (query_rope.dtype == query.dtype and key_rope.dtype == key.dtype)
  accepts: ropes of the query's and the key's dtype
  source: [custom]

- operators: *both
  require: not is_latent or width != 512 or (heads in (1, 2, 4, 8, 16, 32, 64, 128) and key_heads == 1)
  accepts: with a rope and heads of 512, one head of keys and 1, 2, 4, 8, 16, 32, 64 or 128 of queries
  status: 561002
  source: [custom]

- operators: *both
  require: not is_latent or width != 512 or sparse_mode in (0, 3, 4, 9)
  accepts: with a rope and heads of 512, sparse modes 0, 3, 4 and 9
  status: 561002
  source: [custom]

- operators: *both
  require: >-
    not is_latent or
    (layout not in ('BSH_BNSD', 'BSND_BNSD', 'BNSD_BSND', 'NTD', 'NTD_TND') if width == 512 else
     layout not in ('BSH_NBSD', 'BSND_NBSD', 'BNSD_NBSD', 'TND_NTD'))
  accepts: with a rope, the output layouts NBSD and NTD only for heads of 512, and other changes of layout only for 128
  status: 561002
  source: [custom]

# A sink.
- operators: [aclnnFusedInferAttentionScoreV4]
  require: sink is None or (layout in ('TND', 'NTD_TND') and value_width <= 128)
  accepts: a learnable_sink only in the layouts TND and NTD_TND, with values of at most 128
  status: 561002
  source: [custom]

- operators: [aclnnFusedInferAttentionScoreV4]
  of: sink
  dtypes: [bfloat16]
  source: [custom]
