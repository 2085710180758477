"""What `import torch_npu` gives once the alias is on. npu_tools/_alias.py loads this directory under that name."""

import sys

import torch

from npu_backend import npu
from npu_tools._alias import missing_names

from . import _npu_extras, optim, testing, utils

__version__ = "2.13.0"
__getattr__ = missing_names("torch_npu")

_npu_extras.add_to(npu)
sys.modules.update(
    {
        "torch_npu" + name.removeprefix("torch"): module
        for name, module in sys.modules.items()
        if name.startswith("torch.npu")
    }
)

npu_add_rms_norm = torch.ops.npu.npu_add_rms_norm
npu_dtype_cast = torch.ops.npu.npu_dtype_cast
npu_fast_gelu = torch.ops.npu.npu_fast_gelu
npu_fusion_attention = torch.ops.npu.npu_fusion_attention
npu_fusion_attention_grad = torch.ops.npu.npu_fusion_attention_grad
npu_geglu = torch.ops.npu.npu_geglu
npu_incre_flash_attention = torch.ops.npu.npu_incre_flash_attention
npu_prompt_flash_attention = torch.ops.npu.npu_prompt_flash_attention
npu_rms_norm = torch.ops.npu.npu_rms_norm
npu_rotary_mul = torch.ops.npu.npu_rotary_mul
npu_scaled_masked_softmax = torch.ops.npu.npu_scaled_masked_softmax
npu_swiglu = torch.ops.npu.npu_swiglu

__all__ = ["npu", "optim", "testing", "utils"]
