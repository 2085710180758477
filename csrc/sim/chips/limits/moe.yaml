# The vendor's fused operators that route tokens to experts.
chips: [910B, 910C]
terms:
  members: x.size(1) / groups
limits:

- operators: [aclnnMoeGatingTopKSoftmax, aclnnMoeGatingTopK, aclnnMoeTokenPermute, aclnnMoeTokenUnpermute]
  dtypes: [floats]
  source: [custom]

- operators: [aclnnMoeGatingTopKSoftmax]
  require: k <= 1024
  accepts: a k of at most 1024
  source: [custom]

- operators: [aclnnMoeGatingTopK]
  require: groups <= 0 or (members + (32 - members % 32) % 32) * groups <= 2048
  accepts: at most 2048 experts, with each group padded to a multiple of 32
  source: [custom]

- operators: [aclnnMoeGatingTopK]
  require: groups <= 0 or members > 2
  accepts: groups of more than 2 experts
  source: [custom]

- operators: [aclnnMoeGatingTopK]
  require: renorm == 0 and norm in (0, 1)
  accepts: only renorm 0, and a norm_type of 0 or 1
  source: [custom]

- operators: [aclnnMoeGatingTopK]
  require: bias.dtype == x.dtype
  accepts: a bias of the input's dtype
  source: [custom, op-plugin]

- operators: [aclnnMoeComputeExpertTokens]
  chips: [910B]
  require: sorted.dtype == 'int32' and sorted.numel() < 2 ** 24 and 0 < experts <= 2048
  accepts: fewer than 16,777,216 int32 indices, of 1 to 2048 experts
  source: [custom]

- operators: [aclnnMoeTokenPermute]
  require: experts.numel() < 16777215
  accepts: fewer than 16777215 indices
  source: [docstrings]

- operators: [aclnnMoeTokenPermute, aclnnMoeTokenUnpermute]
  require: not padded
  accepts: only padded_mode=False
  source: [docstrings]

- operators: [aclnnMoeTokenUnpermute]
  of: positions
  dtypes: [int32]
  source: [docstrings]

- operators: [aclnnMoeTokenUnpermute]
  require: probs.size(1) <= 512
  accepts: at most 512 experts for a token
  source: [docstrings]

- operators: [aclnnMoeTokenPermuteWithRoutingMap]
  dtypes: [floats]
  source: [docstrings]

- operators: [aclnnMoeTokenPermuteWithRoutingMap]
  require: map.size(0) < 16777215 and map.size(1) < 16777215
  accepts: fewer than 16777215 tokens, and as few experts
  source: [docstrings]

- operators: [aclnnMoeTokenPermuteWithRoutingMap]
  require: wanted < 512 * map.size(0) or wanted == 0
  accepts: fewer than 512 rows for a token
  source: [docstrings]

- operators: [aclnnMoeInitRoutingV3]
  dtypes: [floats, int8]
  source: [custom]

- operators: [aclnnMoeInitRoutingV2]
  chips: [310P]
  dtypes: [float16, float32]
  source: [custom]

- operators: [aclnnMoeInitRoutingV2]
  chips: [310P]
  require: out.dtype == x.dtype
  accepts: only quant_mode -1
  source: [custom]

- operators: [aclnnMoeInitRoutingV2, aclnnMoeInitRoutingV3]
  chips: [910B, 910C, 310P]
  of: experts
  dtypes: [int32]
  source: [custom]

- operators: [aclnnMoeInitRoutingV3]
  require: scale.dtype == 'float32' and (offset is None or offset.dtype == 'float32')
  accepts: a scale and an offset in float32
  source: [custom]

- operators: [aclnnMoeInitRoutingV3]
  require: expert_count <= (5120 if count_type == 2 else 10240)
  accepts: at most 10240 experts, or 5120 with expert_tokens_num_type 2
  source: [custom]

- operators: [aclnnMoeInitRoutingV3]
  require: capacity <= x.size(0) if pads == 1 else most_rows >= -1
  accepts: an expert_capacity of at most the number of tokens, or with no dropping an active_num of -1 or more
  source: [custom]

- operators: &finalize [aclnnMoeFinalizeRoutingV2, aclnnMoeFinalizeRoutingV4]
  chips: [910B]
  dtypes: [floats]
  source: [custom]

- operators: *finalize
  chips: [910B]
  require: positions.dtype == 'int32' and (experts is None or experts.dtype == 'int32')
  accepts: rows and experts that are numbered in int32
  source: [custom]

- operators: *finalize
  chips: [910B]
  require: >-
    (skip1 is None or skip1.dtype == rows.dtype) and (skip2 is None or skip2.dtype == rows.dtype) and
    (bias is None or bias.dtype == rows.dtype) and (scales is None or scales.dtype == rows.dtype)
  accepts: skips, a bias and scales of the rows' dtype
  source: [custom]

- operators: *finalize
  chips: [910B]
  require: skip1 is not None or skip2 is None
  accepts: skip2 only with skip1
  source: [custom]

- operators: *finalize
  chips: [910B]
  require: rows.dim() == (3 if mode in (1, 3) else 2)
  accepts: rows of shape [experts, capacity, H] with drop_pad_mode 1 or 3, and otherwise of 2 dimensions
  source: [custom]

- operators: *finalize
  chips: [910B]
  require: bias.size(0) >= scales.size(1)
  accepts: at least as many experts as a token chooses
  source: [custom]
