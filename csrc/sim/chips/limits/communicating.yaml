# The vendor's fused operators that communicate.
chips: [910B, 910C]
terms:
  # An all-gather's result has as many times more rows as there are ranks, and a reduce-scatter's as many times fewer.
  product_ranks: out.size(0) / x1.size(0) if out.size(0) > x1.size(0) else x1.size(0) / out.size(0)
  # Both operators have an `out` that is as wide as the tokens.
  width: out.size(-1)
limits:

- operators: [aclnnAllGatherMatmul, aclnnMatmulReduceScatter, aclnnMoeDistributeCombineV2]
  dtypes: [float16, bfloat16]
  source: [custom]

- operators: [aclnnAllGatherMatmulV2, aclnnMatmulReduceScatterV2]
  dtypes: [float16, bfloat16, int8]
  source: [custom]

- operators: &products [aclnnAllGatherMatmul, aclnnAllGatherMatmulV2, aclnnMatmulReduceScatter,
                        aclnnMatmulReduceScatterV2]
  require: 256 <= x1.size(1) < 65535 and not x1.is_transposed()
  accepts: an inner dimension from 256 to 65534, and an x1 that is not transposed
  source: [custom]

- operators: *products
  require: x1.dtype == 'int8' or bias.dtype == x1.dtype
  accepts: a bias of the input's dtype
  source: [custom]

- operators: *products
  chips: [910B]
  require: out.size(0) == 0 or product_ranks in (2, 4, 8)
  accepts: 2, 4 or 8 ranks
  source: [custom]

- operators: *products
  chips: [910C]
  require: out.size(0) == 0 or product_ranks in (2, 4, 8, 16, 32)
  accepts: 2, 4, 8, 16 or 32 ranks
  source: [custom, op-plugin]

- operators: [aclnnAllGatherMatmulV2]
  require: mode != 'aiv' or out.size(0) == 0 or gather_out.numel() > 0
  accepts: with the comm_mode aiv, only gather_output=True
  source: [custom]

- operators: [aclnnMoeDistributeDispatchV2]
  dtypes: [float16, bfloat16, int32]
  source: [custom]

- operators: [aclnnMoeDistributeDispatchV2]
  require: quant_mode in (0, 2) and (smooth is None or smooth.dtype == 'float32')
  accepts: a quant_mode of 0 or 2, and scales in float32
  source: [custom]

- operators: &experts [aclnnMoeDistributeDispatchV2, aclnnMoeDistributeCombineV2]
  of: ids
  dtypes: [int32]
  source: [custom]

- operators: *experts
  of: weights
  dtypes: [float32]
  source: [custom]

- operators: *experts
  of: active
  dtypes: [bool]
  source: [custom]

- operators: *experts
  require: experts <= 1024 and 0 < ids.size(1) <= 16 and ids.size(1) <= experts
  accepts: at most 1024 experts, of which a token chooses from 1 to 16
  source: [custom]

# The pages say this of the 910C too, but Huawei's tests pass it a tp_world_size of 2.
- operators: *experts
  chips: [910B]
  require: tensor_ranks in (0, 1) and shard_type == 0
  accepts: a tp_world_size of 0 or 1, and only expert_shard_type 0
  source: [custom]

# With no comm_alg a variable chooses the algorithm, so the limits of either will do.
- operators: *experts
  chips: [910B]
  require: >-
    ranks in (16, 32, 64) and active is None if algorithm == 'hierarchy' else
    algorithm in ('', 'fullmesh') and (2 <= ranks <= 8 or ranks in (16, 32, 64, 128, 256))
  accepts: >-
    the comm_alg fullmesh on 2 to 8, 16, 32, 64, 128 or 256 ranks, and hierarchy on 16, 32 or 64 with no x_active_mask
  source: [custom]

- operators: *experts
  chips: [910B]
  require: >-
    width > 0 and width % 32 == 0 and ids.size(0) > 0 and
    (width <= 10240 and ids.size(0) <= 512 if algorithm != 'fullmesh' and ranks in (16, 32, 64) else
     width <= 7168 and ids.size(0) <= 256)
  accepts: from 1 to 256 tokens whose width is a multiple of 32 up to 7168, or with hierarchy 512 tokens and 10240
  source: [custom]

- operators: *experts
  chips: [910B]
  require: shared_ranks == 0
  accepts: no shared experts
  source: [custom]

- operators: [aclnnMoeDistributeCombineV2]
  chips: [910B]
  require: shared is None and (quant_mode == 0 or (quant_mode == 2 and algorithm != 'fullmesh'))
  accepts: no shared_expert_x, and comm_quant_mode 2 only with hierarchy
  source: [custom]

- operators: *experts
  chips: [910C]
  require: >-
    16 <= ranks <= 256 and ranks % 16 == 0 and experts <= 512 if algorithm == 'hierarchy' else
    algorithm in ('', 'fullmesh_v1', 'fullmesh_v2') and 2 <= ranks <= 768
  accepts: >-
    the comm_alg fullmesh_v1 or fullmesh_v2 on 2 to 768 ranks, and hierarchy for at most 512 experts on a multiple of 16
    ranks up to 256
  source: [custom]

- operators: *experts
  chips: [910C]
  require: >-
    1024 <= width <= 8192 and 0 < ids.size(0) <= (256 if algorithm in ('fullmesh_v2', 'hierarchy') else 512) and
    (algorithm != 'fullmesh_v2' or ids.size(1) <= 12)
  accepts: >-
    from 1 to 512 tokens of a width from 1024 to 8192, or 256 with hierarchy, or 256 that choose at most 12 experts with
    fullmesh_v2
  source: [custom]
