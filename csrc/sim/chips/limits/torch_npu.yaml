# What the torch_npu package refuses, in PyTorch's own ops, where this project's backend would run the call. A program that
# is tested under the alias will meet that package on its card. Tests hold each row to what the package does.
chips: [910B, 910C, 910A, 310P]
limits:

# It passes these on to an aclnn operator that lacks the dtype. An empty tensor launches nothing.
- operators: [aten::_prelu_kernel, aten::celu, aten::kl_div, aten::l1_loss, aten::rrelu_with_noise,
              aten::soft_margin_loss]
  chips: [910B, 910C]
  require: self.numel() == 0 or self.dtype != 'float64'
  accepts: no float64
  source: [op-plugin, api]

- operators: [aten::normal.Tensor_Tensor]
  chips: [910B, 910C]
  require: mean.numel() == 0 or mean.dtype != 'float64'
  accepts: no float64
  source: [op-plugin, api]

- operators: [aten::isclose]
  chips: [910B, 910C]
  require: self.numel() == 0 or self.dtype not in ('complex64', 'complex128')
  accepts: no complex64, complex128
  source: [op-plugin, api]

- operators: [aten::mv]
  chips: [910B, 910C]
  require: >-
    self.numel() == 0 or
    self.dtype not in ('float64', 'complex64', 'complex128', 'uint8', 'int8', 'int16', 'int32', 'int64')
  accepts: no float64, complex64, complex128, uint8, int8, int16, int32, int64
  source: [op-plugin, api]

# ATen makes this a dot product, which takes integers.
- operators: [aten::matmul]
  chips: [910B, 910C]
  require: self.dim() != 1 or other.dim() != 1 or self.numel() == 0 or self.dtype not in ('uint8', 'int8', 'int32')
  accepts: no vectors of integers, which torch.dot takes
  source: [op-plugin, api]

- operators: [aten::normal_]
  chips: [910B, 910C]
  require: self.numel() == 0 or self.dtype not in ('complex32', 'complex64', 'complex128')
  accepts: no complex32, complex64, complex128
  source: [op-plugin, api]

- operators: [aten::repeat_interleave.self_int]
  chips: [910B, 910C]
  require: self.numel() == 0 or self.dtype not in ('float64', 'complex32', 'complex64', 'complex128')
  accepts: no float64, complex32, complex64, complex128
  source: [op-plugin, api]

- operators: [aten::kl_div]
  chips: [910B, 910C]
  require: not log_target
  accepts: only log_target=False
  source: [op-plugin, api]

- operators: [aten::_linalg_svd]
  require: A.dtype == 'float32'
  accepts: float32
  source: [op-plugin]

- operators: [aten::_to_copy, aten::resize_as_]
  require: memory_format not in ('channels_last', 'channels_last_3d')
  accepts: torch.contiguous_format and torch.preserve_format
  source: [torch-npu]

# A tensor that has the format already does not reach the op.
- operators: [aten::contiguous]
  require: memory_format not in ('channels_last', 'channels_last_3d')
  accepts: only torch.contiguous_format
  source: [torch-npu]

- operators: [aten::_fused_sgd_, aten::_fused_sgd_.tensor_lr]
  require: momentum > 0
  accepts: only a momentum above 0. Leave out fused=True
  source: [op-plugin]

- operators: [aten::_to_copy]
  require: dtype != 'float64' or self.dtype == 'float64' or device is not None or layout is not None
  differs: It casts to float32 when it is asked for float64. Keep what needs float64 on the CPU.
  source: [torch-npu]

- operators: [aten::l1_loss, aten::std_mean.correction]
  require: self.dtype not in ('complex64', 'complex128')
  differs: It gives a complex result where PyTorch gives a real one. Take the real part.
  source: [op-plugin]

- operators: [aten::_fft_c2c, aten::_fft_c2r, aten::_fft_r2c]
  chips: [910B, 910C]
  require: self.dtype not in ('float64', 'complex128')
  differs: Without the toolkit's optional FFT library it multiplies matrices, which a card refuses in float64. Use float32.
  source: [op-plugin]

# Its process group refuses these layouts and dtypes, where ours copies and converts.
- operators: [c10d::_allgather_base_, c10d::_reduce_scatter_base_]
  require: input_tensor.is_contiguous()
  accepts: only a contiguous tensor
  source: [torch-npu]

- operators: [c10d::_allgather_base_]
  require: output_tensor.is_contiguous()
  accepts: only a contiguous tensor
  source: [torch-npu]

- operators: [c10d::allgather_, c10d::alltoall_, c10d::gather_]
  require: input_tensors.is_contiguous()
  accepts: only a contiguous tensor
  source: [torch-npu]

- operators: [c10d::allreduce_, c10d::broadcast_, c10d::recv_, c10d::reduce_, c10d::send]
  require: tensors.is_contiguous()
  accepts: only a contiguous tensor
  source: [torch-npu]

- operators: [c10d::alltoall_, c10d::reduce_scatter_, c10d::scatter_]
  require: output_tensors.is_contiguous()
  accepts: only a contiguous tensor
  source: [torch-npu]

- operators: [c10d::alltoall_base_]
  require: input.is_contiguous()
  accepts: only a contiguous tensor
  source: [torch-npu]

- operators: [c10d::alltoall_base_]
  require: output.is_contiguous()
  accepts: only a contiguous tensor
  source: [torch-npu]

- operators: [c10d::allgather_, c10d::gather_]
  require: output_tensors.is_dense()
  accepts: only a tensor that is non-overlapping and dense
  source: [torch-npu]

- operators: [c10d::allreduce_coalesced_]
  require: tensors.is_dense()
  accepts: only a tensor that is non-overlapping and dense
  source: [torch-npu]

- operators: [c10d::reduce_scatter_]
  require: input_tensors.is_dense()
  accepts: only a tensor that is non-overlapping and dense
  source: [torch-npu]

- operators: [c10d::reduce_scatter_tensor_coalesced_]
  require: inputs.is_dense()
  accepts: only a tensor that is non-overlapping and dense
  source: [torch-npu]

- operators: [c10d::reduce_scatter_tensor_coalesced_]
  require: outputs.is_dense()
  accepts: only a tensor that is non-overlapping and dense
  source: [torch-npu]

- operators: [c10d::gather_]
  require: input_tensors.dtype not in ('complex32', 'complex64', 'complex128')
  accepts: no complex dtype
  source: [torch-npu]

- operators: [c10d::reduce_]
  require: tensors.dtype not in ('complex32', 'complex64', 'complex128')
  accepts: no complex dtype
  source: [torch-npu]

- operators: [c10d::_reduce_scatter_base_]
  require: input_tensor.dtype not in ('bool', 'uint8', 'complex32', 'complex64', 'complex128')
  accepts: float32, float16, bfloat16, int8, int16, int32 and int64
  source: [torch-npu]

- operators: [c10d::reduce_scatter_]
  require: input_tensors.dtype not in ('bool', 'uint8', 'complex32', 'complex64', 'complex128')
  accepts: float32, float16, bfloat16, int8, int16, int32 and int64
  source: [torch-npu]
