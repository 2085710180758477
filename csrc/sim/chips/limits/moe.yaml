# The vendor's fused operators for mixture of experts, and for a language model's last steps.
chips: [910B, 910C]
limits:

- operators: [aclnnGroupedMatmul, aclnnGroupedMatmulV4, aclnnGroupedMatmulV5, aclnnMoeInitRoutingV3]
  dtypes: [floats, int8]
  source: [custom]

- operators: [aclnnGroupedMatmul, aclnnGroupedMatmulV4, aclnnGroupedMatmulV5]
  length: 128
  source: [custom]

- operators: [aclnnGroupedMatmul]
  of: scale
  dtypes: [int64, uint64]
  source: [custom]

- operators: [aclnnGroupedMatmulV4, aclnnGroupedMatmulV5]
  of: scale
  dtypes: [float32, bfloat16, int64, uint64]
  source: [custom]

- operators: [aclnnGroupedMatmulV4, aclnnGroupedMatmulV5]
  of: per_token_scale
  dtypes: [float32]
  source: [custom]

- operators: [aclnnGroupedMatmul, aclnnGroupedMatmulV4, aclnnGroupedMatmulV5]
  with: [float16, bfloat16, float32]
  require: bias.dtype == 'float16' if x.dtype == 'float16' else bias.dtype == 'float32'
  accepts: a float16 bias with a float16 x, and a float32 one with bfloat16 or float32
  source: [custom]

- operators: [aclnnGroupedMatmulV4, aclnnGroupedMatmulV5, aclnnGroupedMatmulSwigluQuantV2]
  require: group_list.size(0) <= 1024
  accepts: at most 1024 groups
  source: [custom]

- operators: [aclnnGroupedMatmulV4, aclnnGroupedMatmulV5]
  require: x.dtype == 'int8' or (activation == 0 and list_type != 2)
  accepts: an act_type, or group_list_type 2, only with an int8 x
  source: [custom]

- operators: [aclnnMoeGatingTopKSoftmax, aclnnMoeGatingTopK, aclnnMoeTokenPermute, aclnnMoeTokenUnpermute,
              aclnnClippedSwiglu, aclnnCrossEntropyLoss, aclnnApplyTopKTopP]
  dtypes: [floats]
  source: [custom]

- operators: [aclnnMoeGatingTopKSoftmax]
  require: k <= 1024
  accepts: a k of at most 1024
  source: [custom]

- operators: [aclnnMoeGatingTopK]
  require: x.size(1) <= 2048
  accepts: at most 2048 experts
  source: [custom]

- operators: [aclnnMoeGatingTopK]
  require: bias.dtype == x.dtype
  accepts: a bias of the input's dtype
  source: [custom, op-plugin]

- operators: [aclnnMoeTokenPermute]
  require: experts.numel() < 16777215
  accepts: fewer than 16777215 indices
  source: [custom]

- operators: [aclnnMoeTokenUnpermute]
  require: probs.size(1) <= 512
  accepts: at most 512 experts for a token
  source: [custom]

- operators: [aclnnMoeInitRoutingV2, aclnnMoeInitRoutingV3]
  of: experts
  dtypes: [int32]
  source: [custom]

- operators: [aclnnMoeInitRoutingV3]
  of: scale
  dtypes: [float32]
  source: [custom]

- operators: [aclnnMoeInitRoutingV3]
  require: expert_count <= (5120 if count_type == 2 else 10240)
  accepts: at most 10240 experts, or 5120 with expert_tokens_num_type 2
  source: [custom]

- operators: [aclnnMoeFinalizeRoutingV2, aclnnMoeFinalizeRoutingV4]
  chips: [910B]
  dtypes: [floats]
  source: [custom]

- operators: [aclnnMoeFinalizeRoutingV2, aclnnMoeFinalizeRoutingV4]
  chips: [910B]
  of: positions
  dtypes: [int32]
  source: [custom]

- operators: [aclnnClippedSwiglu]
  of: group_sizes
  dtypes: [int64]
  source: [custom]

- operators: [aclnnCrossEntropyLoss]
  of: weight
  dtypes: [float32]
  source: [custom]

- operators: [aclnnCrossEntropyLoss]
  require: 0 < self.size(0) <= 200000
  accepts: from 1 to 200000 rows
  source: [custom]

- operators: [aclnnCrossEntropyLossGrad]
  require: smoothing == 0
  accepts: no label_smoothing
  source: [custom]

- operators: [aclnnApplyTopKTopP]
  require: p.dtype == logits.dtype
  accepts: a p of the logits' dtype
  source: [custom]

- operators: [aclnnApplyTopKTopP]
  of: k
  dtypes: [int32]
  source: [custom]

- operators: [aclnnScatterNdUpdate]
  require: indices.dim() >= 2
  accepts: indices of 2 or more dimensions
  source: [custom]

- operators: [aclnnTransposeBatchMatMul]
  dtypes: [floats]
  source: [custom]

- operators: [aclnnTransposeBatchMatMul]
  require: perm_x2[1] == 1 and x2.size(1) % 16 == 0 and x2.size(2) % 16 == 0
  accepts: a weight that is not permuted, whose last two sizes are multiples of 16
  source: [custom]
