# The vendor's fused operators that communicate.
chips: [910B, 910C]
limits:

- operators: [aclnnAllGatherMatmul, aclnnMatmulReduceScatter, aclnnMoeDistributeDispatchV2, aclnnMoeDistributeCombineV2]
  dtypes: [float16, bfloat16]
  source: [custom]

- operators: [aclnnAllGatherMatmul, aclnnMatmulReduceScatter]
  require: 256 <= x1.size(1) < 65535
  accepts: an inner dimension from 256 to 65534
  source: [custom]

- operators: [aclnnMoeDistributeDispatchV2, aclnnMoeDistributeCombineV2]
  of: ids
  dtypes: [int32]
  source: [custom]

- operators: [aclnnMoeDistributeDispatchV2, aclnnMoeDistributeCombineV2]
  of: weights
  dtypes: [float32]
  source: [custom]
