# The vendor's int8 operators.
chips: [910B, 910C]
limits:

- operators: [aclnnQuantMatmulV5]
  of: scale
  dtypes: [float32, bfloat16, int64, uint64]
  source: [custom, vllm-ascend-6636]

- operators: [aclnnQuantMatmulV5]
  of: pertoken_scale
  dtypes: [float32]
  source: [custom]

- operators: [aclnnQuantMatmulV5]
  of: result
  dtypes: [int8, float16, bfloat16, int32]
  source: [custom]

- operators: [aclnnQuantMatmulV5]
  require: scale.dtype != 'bfloat16' or out.dtype in ('bfloat16', 'int32')
  accepts: a bfloat16 scale only for a bfloat16 or int32 output
  source: [custom]

- operators: [aclnnQuantMatmulV5]
  require: x1.size(-1) <= 65535
  accepts: a last dimension of at most 65535
  source: [custom]

- operators: [aclnnDynamicQuantV2, aclnnAddRmsNormQuant, aclnnAddRmsNormQuantV2, aclnnAddRmsNormDynamicQuantV2,
              aclnnWeightQuantBatchMatmulV2, aclnnWeightQuantBatchMatmulV3]
  dtypes: [float16, bfloat16]
  source: [custom]

- operators: [aclnnDynamicQuantV2]
  of: smooth
  dtypes: [float16, bfloat16]
  source: [custom]

- operators: [aclnnAscendQuantV3]
  dtypes: [floats]
  source: [custom]

- operators: [aclnnAscendAntiQuant]
  of: scale
  dtypes: [float32, bfloat16]
  source: [custom]

- operators: [aclnnAscendAntiQuant]
  of: result
  dtypes: [float16, bfloat16]
  source: [custom]

- operators: [aclnnAddRmsNormQuant, aclnnAddRmsNormQuantV2, aclnnAddRmsNormDynamicQuantV2]
  require: x2.dtype == x1.dtype and gamma.dtype == x1.dtype
  accepts: an x2 and a gamma of the dtype of x1
  source: [custom]

- operators: [aclnnWeightQuantBatchMatmulV2, aclnnWeightQuantBatchMatmulV3]
  require: scale.dtype == x.dtype
  accepts: an antiquant_scale of the input's dtype
  source: [custom]

- operators: [aclnnWeightQuantBatchMatmulV2, aclnnWeightQuantBatchMatmulV3]
  require: bias.dtype == 'float16' if x.dtype == 'float16' else bias.dtype == 'float32'
  accepts: a float16 bias with a float16 input, and a float32 one with bfloat16
  source: [custom]

- operators: [aclnnWeightQuantBatchMatmulV2, aclnnWeightQuantBatchMatmulV3]
  require: x.numel() > 0 and weight.numel() > 0
  accepts: no empty tensor
  source: [custom]
