"""The cast to a private format, which here is a plain copy."""

from __future__ import annotations

from typing import Any

import torch

from npu_tools._findings import process

from . import _options

_FRACTAL_NZ = 29


def npu_format_cast(self: torch.Tensor, acl_format: int, *args: Any, **kwargs: Any) -> torch.Tensor:
    """No operator will see the format, so what a card's product would refuse in such a weight is refused now."""
    is_thin = self.dtype in (torch.float16, torch.bfloat16) and self.dim() == 2 and 1 in self.shape
    if is_thin and acl_format == _FRACTAL_NZ and _options.wants_private_formats():
        reason = "a matrix product accepts no FRACTAL_NZ weight of one row or one column"
        process.refuse("torch_npu.npu_format_cast", reason, "vllm-project/vllm-ascend issue 10014", RuntimeError)
    return torch.ops.npu.npu_format_cast(self, acl_format, *args, **kwargs)
