# What a card runs on its AI CPU, which is a few general-purpose cores beside the AI cores, or on the host. These
# rows refuse nothing.
chips: [910B, 910C]
limits:

- operators: [aclnnSort]
  refused: [int32, int64]
  slow: A card sorts these integers on its AI CPU. Sort float32 keys, which are exact up to 2^24.
  source: [op-plugin, vllm-ascend-1619, vllm-ascend-16865]

- operators: [aclnnCumsum]
  of: result
  refused: [int32, int64]
  slow: A card adds up these integers on its AI CPU. Pass dtype=torch.float32, which is exact up to 2^24.
  source: [flaggems-vllm-818]

- operators: [aclnnMul, aclnnInplaceMul, aclnnMuls, aclnnInplaceMuls]
  of: result
  refused: [int16, complex128]
  slow: A card multiplies this dtype on its AI CPU. Use int32 or complex64.
  source: [msprof-analyze]

- operators: [aclnnEqTensor, aclnnInplaceEqTensor, aclnnEqScalar, aclnnInplaceEqScalar]
  refused: [int16, complex64, complex128]
  slow: A card compares this dtype on its AI CPU. Use int32, or compare the real and imaginary parts.
  source: [msprof-analyze]

- operators: [aclnnEqual]
  refused: [int16, int64]
  slow: A card runs torch.equal of this dtype on its AI CPU. Use int32.
  source: [msprof-analyze]

- operators: [aclnnAdaptiveMaxPool3d, aclnnAdaptiveMaxPool3dBackward]
  refused: [float64]
  slow: torch_npu copies float64 to the host, and pools it there. Use float32.
  source: [op-plugin]
