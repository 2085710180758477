# The older attention for inference: over a prompt, and for one new token.
chips: [910B, 910C]
terms:
  width: query.size(-1) / (heads if layout == 'BSH' else 1)
  queries: query.size(2 if layout in ('BNSD', 'BNSD_BSND') else 1)
  keys: key.size(2 if layout in ('BNSD', 'BNSD_BSND') else 1)
limits:

- operators: &both [aclnnPromptFlashAttentionV3, aclnnIncreFlashAttentionV4]
  chips: [910B, 910C, 310P]
  require: heads <= 256 and width <= 512
  accepts: at most 256 heads, of a size of at most 512
  status: 561103
  source: [custom]

- operators: *both
  chips: [910B, 910C, 310P]
  require: shared_heads == 0 or heads <= 64 * shared_heads
  accepts: at most 64 query heads for each head of the keys
  status: 561103
  source: [custom]

- operators: *both
  require: pse_shift.dtype == ('float16' if query.dtype == 'int8' else query.dtype)
  accepts: a pse_shift of the query's dtype
  source: [custom]

- operators: *both
  chips: [310P]
  dtypes: [float16]
  source: [custom]

- operators: *both
  chips: [310P]
  require: pse_shift is None and quant_scale2 is None
  accepts: no pse_shift and no quantized result
  source: [custom]

- operators: &prompt [aclnnPromptFlashAttentionV3]
  dtypes: [float16, bfloat16, int8]
  source: [custom]

- operators: *prompt
  chips: [910B, 910C, 310P]
  require: layout in ('BSH', 'BSND', 'BNSD', 'BNSD_BSND', 'TND')
  accepts: the layouts BSH, BSND, BNSD, BNSD_BSND and TND
  source: [custom]

- operators: *prompt
  require: 0 <= sparse_mode <= 4
  accepts: sparse modes 0 to 4
  status: 561103
  source: [custom]

- operators: *prompt
  require: pse_shift.size(1) == heads and pse_shift.size(2) >= queries and pse_shift.size(3) >= keys
  accepts: a pse_shift of shape [B, N, Sq, Skv] or [1, N, Sq, Skv], or padded beyond it
  status: 561103
  source: [custom]

- operators: *prompt
  require: layout not in ('BSH', 'BSND') or query.size(2) * query.size(3) < 65535
  accepts: fewer than 65,535 features in the layouts BSH and BSND
  status: 561103
  source: [custom]

- operators: *prompt
  require: query.size(0) <= (65536 if width * query.element_size() % 32 == 0 else 128) or layout == 'TND'
  accepts: a batch of at most 65,536, or 128 if a head is not a multiple of 32 bytes
  status: 561103
  source: [custom]

- operators: *prompt
  require: queries <= 20 * 2 ** 20 and keys <= 20 * 2 ** 20
  accepts: sequences of at most 20,971,520
  status: 561103
  source: [custom]

- operators: *prompt
  chips: [310P]
  require: query.size(0) <= 128 and queries <= 65535 and keys <= 65535
  accepts: a batch of at most 128, and sequences of at most 65,535
  status: 561103
  source: [custom]

- operators: *prompt
  chips: [310P]
  require: len(query_lengths) == 0 and len(key_lengths) == 0 and shared_heads == 0
  accepts: no sequence lengths and no num_key_value_heads
  source: [custom]

- operators: *prompt
  chips: [310P]
  require: sparse_mode == 0 and before == 2 ** 31 - 1 and after in (0, 2 ** 31 - 1)
  accepts: only sparse mode 0, the default pre_tokens, and a next_tokens of 0 or 2147483647
  source: [custom]

- operators: &step [aclnnIncreFlashAttentionV4]
  chips: [910B]
  dtypes: [float16, bfloat16]
  source: [custom]

- operators: *step
  chips: [910B, 310P]
  require: layout in ('BSH', 'BSND', 'BNSD') and precision in (0, 1)
  accepts: the layouts BSH, BSND and BNSD, and an inner_precise of 0 or 1
  source: [custom]

- operators: *step
  chips: [910B, 310P]
  require: block_table is not None or key.size(-1) == value.size(-1)
  accepts: keys and values of one shape
  status: 561103
  source: [custom]

- operators: *step
  chips: [910B]
  require: pse_shift is None or width % 16 == 0
  accepts: a pse_shift only with a head size that is a multiple of 16
  status: 561103
  source: [custom]

- operators: *step
  chips: [910B]
  require: query.size(0) <= 65535 and keys <= 262144
  accepts: a batch of at most 65,535, and at most 262,144 keys
  status: 561103
  source: [custom]

- operators: *step
  chips: [310P]
  require: query.size(0) <= 256 and keys <= 65536
  accepts: a batch of at most 256, and at most 65,536 keys
  status: 561103
  source: [custom]

- operators: *step
  chips: [910B, 310P]
  require: block_table is None or key.dim() != 4 or layout == 'BNSD'
  accepts: a paged cache of 4 dimensions only in the layout BNSD
  status: 561103
  source: [custom]

- operators: *step
  chips: [910B, 310P]
  require: block_table.size(0) == query.size(0) and (key.dim() != 3 or key.size(2) <= 65536)
  accepts: a row of the block table for each sequence, and at most 65,536 features in a cache of 3 dimensions
  status: 561103
  source: [custom]
