# Writing the caches that attention reads.
chips: [910B, 910C]
limits:

- operators: &latent [aclnnKvRmsNormRopeCache, aclnnKvRmsNormRopeCacheV2]
  dtypes: [float16, bfloat16]
  source: [custom]

- operators: *latent
  require: gamma.dtype in ('float16', 'bfloat16') and cos.dtype in ('float16', 'bfloat16') and sin.dtype == cos.dtype
  accepts: a gamma, cos and sin in float16 or bfloat16
  source: [custom]

- operators: *latent
  of: index
  dtypes: [int64]
  source: [custom]

- operators: *latent
  require: cos.dim() == 4 and sin.dim() == 4 and cos.size(0) == kv.size(0)
  accepts: a cos and sin of 4 dimensions, with the batch of kv
  source: [custom, op-plugin]

- operators: *latent
  require: >-
    (k_scale is None and ckv_scale is None) or
    (k_scale is not None and ckv_scale is not None and k_scale.dtype == 'float32' and ckv_scale.dtype == 'float32')
  accepts: float32 scales for both caches, or for neither
  source: [custom]

- operators: *latent
  require: cache_mode != 'Norm' or (index.dim() == 2 and k_cache.size(2) >= kv.size(2))
  accepts: in the mode Norm, an index of shape [batch, sequence] and a cache as long as the sequence
  source: [custom]

- operators: [aclnnKvRmsNormRopeCache]
  require: gamma.size(0) == 512 and cos.size(-1) == 64
  accepts: 512 features to norm and 64 to rotate
  source: [custom]

- operators: [aclnnScatterPaKvCache]
  dtypes: [floats, float8_e4m3fn, float8_e5m2, int8, uint8, int16, uint16, int32, uint32]
  source: [custom]

- operators: [aclnnScatterPaKvCache]
  require: >-
    key.dim() in (3, 4) and value.dim() == key.dim() and value.size(1) == key.size(1) and value.dtype == key.dtype
  accepts: keys and values of 3 or 4 dimensions, with one dtype and as many heads
  source: [custom]

- operators: [aclnnScatterNdUpdate]
  dtypes: [floats, bool, int8, int64]
  source: [custom]

- operators: [aclnnScatterNdUpdate]
  chips: [910A, 310P]
  dtypes: [float16, float32, bool]
  source: [custom]

- operators: [aclnnScatterNdUpdate]
  chips: [910B, 910C, 910A, 310P]
  require: indices.dim() >= 2
  accepts: indices of 2 or more dimensions
  source: [custom]
