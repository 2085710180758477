# What a whole chip lacks, and limits on calls that are not operators.
chips: [910B, 910C]
limits:

- operators: all
  rank: 8
  source: [sglang-14159, sglang-26146, custom]

- operators: all
  chips: [910A, 310P]
  of: every
  refused: [bfloat16]
  source: [torch-npu, llamafactory-4165, llamafactory-7522]

# The page of npu_scatter_pa_kv_cache, which only moves bytes, lists them.
- operators: all
  except: [aclnnScatterPaKvCache]
  chips: [910B, 910C, 910A, 310P]
  of: every
  refused: [float8_e4m3fn, float8_e5m2]
  status: 561103
  source: [ascend-100, deepseek-v3-903]

- operators: [aclnnNanToNum, aclnnInplaceNanToNum]
  chips: [310P]
  lacking: true
  status: 561103
  source: [mineru-5312]

- operators: [HcclAllReduce, HcclReduce, HcclReduceScatter]
  chips: [910B]
  require: reduction != 'product' or dtype not in ('int16', 'bfloat16')
  accepts: a product of any dtype but int16 and bfloat16
  status: 5
  source: [api]
