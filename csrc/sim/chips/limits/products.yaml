# The vendor's matrix products that are grouped by expert, or transposed.
chips: [910B, 910C]
terms:
  # int32 holds packed int4.
  is_quantized: x.dtype in ('int8', 'int32')
limits:

- operators: &grouped [aclnnGroupedMatmul, aclnnGroupedMatmulV4, aclnnGroupedMatmulV5, aclnnGroupedMatmulWeightNz]
  dtypes: [floats, int8, int32]
  source: [custom]

- operators: *grouped
  length: 128
  source: [custom]

- operators: *grouped
  require: x.inner_size() < 65536 and weight.inner_size() < 65536
  accepts: rows of fewer than 65,536 elements, as x and the weight lie in memory
  source: [custom]

- operators: *grouped
  with: [float16, bfloat16, float32]
  require: bias.dtype == 'float16' if x.dtype == 'float16' else bias.dtype == 'float32'
  accepts: a float16 bias with a float16 x, and a float32 one with bfloat16 or float32
  source: [custom]

- operators: *grouped
  require: is_quantized or (out.dtype == x.dtype and (antiquant_scale is None or antiquant_scale.dtype == x.dtype) and
           (antiquant_offset is None or antiquant_offset.dtype == x.dtype))
  accepts: with a floating point x, an output, antiquant_scale and antiquant_offset of its dtype
  source: [custom]

# With group_list as a list of numbers.
- operators: [aclnnGroupedMatmul]
  require: scale.dtype in ('int64', 'uint64') and out.dtype == 'int8'
  accepts: only a packed scale, and with it an int8 output, unless group_list is a tensor
  source: [custom]

- operators: [aclnnGroupedMatmul]
  require: len(ends) != 1
  accepts: no group_list of one number
  source: [custom]

- operators: [aclnnGroupedMatmul]
  chips: [310P]
  lacking: true
  source: [custom]

# With group_list as a tensor.
- operators: &by_tensor [aclnnGroupedMatmulV4, aclnnGroupedMatmulV5, aclnnGroupedMatmulWeightNz]
  of: scale
  dtypes: [float32, bfloat16, int64, uint64]
  source: [custom]

- operators: *by_tensor
  of: per_token_scale
  dtypes: [float32]
  source: [custom]

- operators: *by_tensor
  require: >-
    weight.dtype != 'int8' or out.dtype == 'int32' or
    (out.dtype == 'bfloat16' if scale.dtype == 'bfloat16' else
     out.dtype in ('float16', 'bfloat16') if scale.dtype == 'float32' else
     out.dtype == 'int8' and per_token_scale is None)
  accepts: a bfloat16 scale for a bfloat16 output, a float32 one for half precision, and a packed one alone for int8
  source: [custom]

- operators: [aclnnGroupedMatmulV4, aclnnGroupedMatmulV5, aclnnGroupedMatmulWeightNz, aclnnGroupedMatmulSwigluQuantV2,
              aclnnGroupedMatmulSwigluQuantWeightNzV2]
  chips: [910B, 910C, 310P]
  require: group_list.size(0) <= 1024
  accepts: at most 1024 groups
  source: [custom]

- operators: *by_tensor
  require: activation == 0 or per_token_scale is not None
  accepts: an act_type only with a per_token_scale
  source: [custom]

- operators: *by_tensor
  require: list_type != 2 or (x.dtype == 'int8' and weight.dtype == 'int8' and group_type == 0)
  accepts: group_list_type 2 only for int8, with group_type 0
  source: [custom]

- operators: *by_tensor
  require: group_type != 2 or (not is_quantized and antiquant_scale is None)
  accepts: quantization only with group_type -1 or 0
  source: [custom]

- operators: *by_tensor
  require: group_type != -1 or (group_list is None and split_item in (0, 1))
  accepts: with group_type -1, no group_list and a split_item of 0 or 1
  source: [custom]

- operators: *by_tensor
  require: group_type != 0 or split_item in (2, 3)
  accepts: with group_type 0, a split_item of 2 or 3
  source: [custom]

- operators: *by_tensor
  chips: [910B, 910C, 310P]
  require: group_type == 2 or not x.is_transposed()
  accepts: a transposed x only with group_type 2
  source: [custom]

- operators: *by_tensor
  chips: [310P]
  require: >-
    x.dtype == 'float16' and weight.dtype == 'float16' and out.dtype == 'float16' and
    (bias is None or bias.dtype == 'float16')
  accepts: only float16 tensors
  source: [custom]

- operators: *by_tensor
  chips: [310P]
  require: group_type == 0 and list_type != 2 and activation == 0 and split_item in (2, 3) and weight.dim() == 3
  accepts: one x, one weight of 3 dimensions and one output, with group_type 0, no act_type and no group_list_type 2
  source: [custom]

- operators: *by_tensor
  chips: [310P]
  require: weight.size(-1) % 16 == 0
  accepts: columns that are a multiple of 16
  source: [custom]

- operators: &swiglu [aclnnGroupedMatmulSwigluQuantV2, aclnnGroupedMatmulSwigluQuantWeightNzV2]
  require: >-
    weight_scale.size(-1) <= 10240 and
    x.size(1) * (8 if x.dtype == 'int32' else 1) < (65536 if weight.dtype == 'int8' else 20000)
  accepts: at most 10,240 columns, and rows of x below 65,536, or below 20,000 with an int4 weight
  source: [custom]

- operators: *swiglu
  require: >-
    weight_scale.dtype in ('float16', 'bfloat16', 'float32') if weight.dtype == 'int8' else
    weight_scale.dtype in ('int64', 'uint64') or (x.dtype != 'int8' and weight_scale.dtype == 'float32')
  accepts: a floating point weight_scale for an int8 weight, a packed one for int4, and float32 too if x is int4
  source: [custom]

- operators: *swiglu
  require: >-
    x_scale.dtype == 'float32' and (smooth is None or smooth.dtype == 'float32') and
    (assist is None or assist.dtype == 'float32')
  accepts: an x_scale, smooth_scale and weight_assist_matrix in float32
  source: [custom]

- operators: *swiglu
  require: bias is None and quant_mode == 0 and dequant_mode in (0, 1) and list_type in (0, 1)
  accepts: no bias, only quant_mode 0, and a dequant_mode and group_list_type of 0 or 1
  source: [custom]

- operators: &transposed [aclnnTransposeBatchMatMul]
  dtypes: [floats]
  source: [custom]

- operators: *transposed
  require: perm_x2[1] == 1 and x2.size(1) % 16 == 0 and x2.size(2) % 16 == 0
  accepts: a weight that is not permuted, whose last two sizes are multiples of 16
  source: [custom]

- operators: *transposed
  require: x2.size(0) < 65536 and x2.size(2) < 65536 and x1.size(2) * (x2.size(0) if perm_x1[0] == 1 else 1) < 65536
  accepts: B, K and N below 65,536, and K times B too if the input is permuted
  source: [custom]

- operators: *transposed
  require: bias is None and x2.size(2) % parts == 0
  accepts: no bias, and a batch_split_factor that divides N
  source: [custom]
