# The vendor's int8 and int4 operators. int32 holds packed int4, and int64 a packed scale.
chips: [910B, 910C]
terms:
  is_packed_scale: scale.dtype in ('int64', 'uint64')
limits:

- operators: [aclnnQuantize, aclnnAscendQuantV3]
  dtypes: [floats]
  source: [custom]

- operators: [aclnnQuantize, aclnnAscendQuantV3]
  chips: [310P]
  dtypes: [float16, float32]
  source: [custom]

- operators: [aclnnQuantize]
  chips: [910B, 910C, 310P]
  require: >-
    scale.dtype in ('float32', 'bfloat16') and (zero is None or zero.dtype in ('int8', 'uint8', 'int32', 'bfloat16'))
  accepts: with div_mode, scales in float32 or bfloat16, and zero_points in int8, uint8, int32 or bfloat16
  source: [custom]

- operators: [aclnnAscendQuantV3]
  chips: [910B, 910C, 310P]
  require: zero.dtype == scale.dtype and zero.numel() == scale.numel()
  accepts: without div_mode, zero_points of the dtype and shape of the scales
  source: [custom]

- operators: [aclnnAscendQuantV3]
  chips: [910B, 910C, 310P]
  require: axis >= -2 and (scale.dim() <= 1 or (scale.dim() == self.dim() and scale.numel() == scale.size(axis)))
  accepts: without div_mode, scales that vary along only the axis, which is one of the last two
  source: [custom]

- operators: [aclnnAscendQuantV3]
  chips: [310P]
  require: axis == -1 and out.dtype == 'int8'
  accepts: without div_mode, only the last axis and int8
  source: [custom]

- operators: [aclnnAscendAntiQuant]
  require: scale.dtype in ('float32', 'bfloat16') and (offset is None or offset.dtype == scale.dtype)
  accepts: a scale and an offset of one dtype, which is float32 or bfloat16
  source: [custom]

- operators: [aclnnAscendAntiQuant]
  of: result
  dtypes: [float16, bfloat16]
  source: [custom]

- operators: [aclnnAscendAntiQuant]
  chips: [310P]
  require: self.dtype == 'int8' and scale.dtype == 'float32' and out.dtype == 'float16'
  accepts: only int8, a float32 scale and a float16 result
  source: [custom]

- operators: [aclnnTransQuantParamV2, aclnnTransQuantParamV3]
  chips: [910B, 910C, 310P]
  require: scale.numel() > 0 and (offset is None or (offset.dtype == 'float32' and scale.size(-2) == 1))
  accepts: no empty scale, and an offset only in float32 and for one row of scales
  source: [custom]

- operators: [aclnnDynamicQuantV2, aclnnDynamicQuantV3, aclnnAddRmsNormQuant, aclnnAddRmsNormQuantV2,
              aclnnAddRmsNormDynamicQuantV2, aclnnWeightQuantBatchMatmulV2, aclnnWeightQuantBatchMatmulV3]
  dtypes: [float16, bfloat16]
  source: [custom]

- operators: [aclnnAddRmsNormQuant, aclnnAddRmsNormQuantV2, aclnnWeightQuantBatchMatmulV2,
              aclnnWeightQuantBatchMatmulV3]
  chips: [310P]
  dtypes: [float16]
  source: [custom]

- operators: &dynamic [aclnnDynamicQuantV2, aclnnDynamicQuantV3]
  of: smooth
  dtypes: [float16, bfloat16]
  source: [custom]

- operators: *dynamic
  of: group_ends
  dtypes: [int32]
  source: [custom]

# An offset makes it asymmetric.
- operators: *dynamic
  require: offset is None or (smooth.dtype == self.dtype and smooth.size(-2) <= 1024)
  accepts: if it is asymmetric, smooth_scales of the input's dtype, for at most 1024 experts
  source: [custom]

- operators: [aclnnDynamicQuantV3]
  require: symmetric or mode == 'pertoken'
  accepts: if it is asymmetric, only the quant_mode pertoken
  source: [custom]

- operators: [aclnnAddRmsNormQuant, aclnnAddRmsNormQuantV2, aclnnAddRmsNormDynamicQuantV2]
  chips: [910B, 910C, 310P]
  require: x2.dtype == x1.dtype and gamma.dtype == x1.dtype
  accepts: an x2 and a gamma of the dtype of x1
  source: [custom]

- operators: [aclnnAddRmsNormQuantV2, aclnnAddRmsNormDynamicQuantV2]
  chips: [910B, 910C, 310P]
  require: beta.dtype == x1.dtype
  accepts: a beta of the dtype of x1
  source: [custom]

- operators: &static_norm [aclnnAddRmsNormQuant, aclnnAddRmsNormQuantV2]
  chips: [910B, 910C, 310P]
  require: >-
    scale1.dtype == ('float32' if x1.dtype == 'float16' else 'bfloat16') and
    (scale2 is None or scale2.dtype == scale1.dtype) and
    (zero1 is None or zero1.dtype == ('int32' if x1.dtype == 'float16' else 'bfloat16')) and
    (zero2 is None or zero2.dtype == ('int32' if x1.dtype == 'float16' else 'bfloat16'))
  accepts: float32 scales and int32 zero_points for float16, and bfloat16 ones for bfloat16
  source: [custom]

- operators: *static_norm
  chips: [910B, 910C, 310P]
  require: >-
    scale1.numel() == gamma.numel() and (scale2 is None or scale2.numel() == gamma.numel()) and
    (zero1 is None or zero1.numel() == gamma.numel()) and (zero2 is None or zero2.numel() == gamma.numel())
  accepts: scales and zero_points of the shape of gamma
  source: [custom]

- operators: *static_norm
  chips: [310P]
  require: x1.size(-1) >= 32
  accepts: a last dimension of at least 32
  source: [custom]

- operators: [aclnnAddRmsNormDynamicQuantV2]
  require: x1.dim() >= 2 and x1.numel() > 0 and gamma.dim() == 1
  accepts: an x1 of 2 or more dimensions that is not empty, and a gamma of one
  source: [custom, op-plugin]

- operators: [aclnnAddRmsNormDynamicQuantV2]
  require: >-
    (smooth1 is None or (smooth1.dtype == x1.dtype and smooth1.dim() == 1 and smooth1.numel() == x1.size(-1))) and
    (smooth2 is None or (smooth2.dtype == x1.dtype and smooth2.dim() == 1 and smooth2.numel() == x1.size(-1)))
  accepts: smooth scales of the dtype and shape of gamma
  source: [custom]

# A product of two quantized matrices. The page has no row for int8 by int4.
- operators: &product [aclnnQuantMatmulV5, aclnnQuantMatmulWeightNz]
  of: scale
  dtypes: [float32, bfloat16, int64, uint64]
  source: [custom, vllm-ascend-6636]

- operators: *product
  of: pertoken_scale
  dtypes: [float32]
  source: [custom]

- operators: *product
  of: result
  dtypes: [int8, float16, bfloat16, int32]
  source: [custom]

- operators: *product
  require: scale.dtype != 'bfloat16' or out.dtype in ('bfloat16', 'int32')
  accepts: a bfloat16 scale only for a bfloat16 or int32 output
  source: [custom]

- operators: *product
  require: x1.dtype != x2.dtype or not is_packed_scale or (out.dtype in ('int8', 'float16') and pertoken_scale is None)
  accepts: a packed scale only for an int8 or float16 output, and with no pertoken_scale
  source: [custom]

- operators: *product
  require: pertoken_scale is None or out.dtype in ('float16', 'bfloat16')
  accepts: a pertoken_scale only for a float16 or bfloat16 output
  source: [custom]

- operators: *product
  chips: [910B, 910C, 310P]
  require: x1.dtype != 'int8' or (offset.dtype == 'float32' and out.dtype == 'int8')
  accepts: an offset only in float32, and for an int8 output
  source: [custom]

- operators: *product
  chips: [910B, 910C, 310P]
  require: >-
    bias.dtype == 'int32' or (out.dtype == 'bfloat16' and bias.dtype in ('bfloat16', 'float32')) or
    (out.dtype == 'float16' and pertoken_scale is not None)
  accepts: a bias in int32, or a floating point one for a bfloat16 output or with a pertoken_scale
  source: [custom]

- operators: *product
  chips: [910B, 910C, 310P]
  require: bias.dim() == 1 or (bias.dim() == 3 and out.dim() == 3 and bias.size(0) == out.size(0))
  accepts: a bias of shape [n], or for an output of 3 dimensions [batch, 1, n]
  source: [custom]

- operators: *product
  require: x1.dtype != 'int32' or (not x1.is_transposed() and out.dtype in ('float16', 'bfloat16'))
  accepts: an int4 x1 that is not transposed, for a float16 or bfloat16 output
  source: [custom]

- operators: *product
  chips: [910B, 910C, 310P]
  require: x1.inner_size() <= 65535 and x2.inner_size() <= 65535
  accepts: rows of at most 65,535 elements, as x1 and x2 lie in memory
  source: [custom, vllm-ascend-9848]

- operators: *product
  chips: [310P]
  require: x1.dtype == 'int8' and x2.dtype == 'int8' and out.dtype in ('int8', 'float16') and pertoken_scale is None
  accepts: only int8 operands, an int8 or float16 output, and no pertoken_scale
  source: [custom]

# A product whose weight alone is quantized.
- operators: &weight_only [aclnnWeightQuantBatchMatmulV2, aclnnWeightQuantBatchMatmulV3]
  chips: [910B, 910C, 310P]
  require: is_packed_scale or (scale.dtype == x.dtype and (offset is None or offset.dtype == x.dtype))
  accepts: an antiquant_scale and antiquant_offset of the input's dtype, unless the scale is packed
  source: [custom]

- operators: *weight_only
  require: >-
    not is_packed_scale or
    (x.dtype == 'float16' and not x.is_transposed() and weight.dtype == 'int8' and weight.is_transposed() and
     x.size(0) <= 96 and weight.size(0) % 64 == 0 and weight.size(1) % 64 == 0 and group_size == 0 and
     out_scale is None)
  accepts: >-
    a packed antiquant_scale only for each channel, with at most 96 rows of float16, a transposed int8 weight whose
    sizes are multiples of 64, and no quant_scale
  source: [custom]

- operators: *weight_only
  chips: [910B, 910C, 310P]
  require: bias.dtype == 'float16' if x.dtype == 'float16' else bias.dtype == 'float32'
  accepts: a float16 bias with a float16 input, and a float32 one with bfloat16
  source: [custom]

- operators: *weight_only
  require: x.dim() == 2 and weight.dim() == 2
  accepts: matrices of 2 dimensions
  source: [custom]

- operators: *weight_only
  chips: [910B, 910C, 310P]
  require: >-
    x.numel() > 0 and weight.numel() > 0 and x.size(-1) <= 65535 and out.size(-1) <= 65535 and x.inner_size() <= 65535
  accepts: no empty tensor, K and N of at most 65,535, and M too if x is transposed
  source: [custom]

- operators: *weight_only
  require: out_offset.dtype == 'float32' and out_offset.numel() == out_scale.numel()
  accepts: a float32 quant_offset of the shape of quant_scale
  source: [custom]

- operators: *weight_only
  chips: [310P]
  require: weight.dtype == 'int8' and out_scale is None
  accepts: only an int8 weight, and no quant_scale
  source: [custom]
