"""The shapes of the vendor's fused operators, with which torch.compile and torch.export trace them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_library = torch.library.Library("npu", "IMPL", "Meta")


def _like(x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return x.new_empty(x.shape, dtype=dtype)


def _statistics(x: Tensor, gamma: Tensor) -> Tensor:
    return x.new_empty([*x.shape[: x.dim() - gamma.dim()], *[1] * gamma.dim()], dtype=torch.float32)


def _halved(x: Tensor, dim: int) -> Tensor:
    return _like(x.narrow(dim, 0, x.size(dim) // 2))


def _attended(query: Tensor, key: Tensor, value: Tensor, **_: Any) -> Tensor:
    return query.new_empty([*query.shape[:-1], query.size(-1) * value.size(-1) // key.size(-1)])


# npu_fusion_attention also returns its random seed as a number, which cannot be traced, so it breaks the graph.
_SHAPES: dict[str, Callable[..., Any]] = {
    "npu_rms_norm": lambda x, gamma, *_: (_like(x), _statistics(x, gamma)),
    "npu_rms_norm_backward": lambda dy, x, gamma, rstd: (_like(x), _like(gamma, torch.float32)),
    "npu_add_rms_norm": lambda x, other, gamma, *_: (_like(x), _statistics(x, gamma), _like(x)),
    "npu_rotary_mul": lambda x, *_: _like(x),
    "npu_rotary_mul_backward": lambda dy, x, cos, sin, *_: (_like(x), _like(cos, x.dtype), _like(sin, x.dtype)),
    "npu_swiglu": lambda x, dim=-1: _halved(x, dim),
    "npu_swiglu_backward": lambda dy, x, *_: _like(x),
    "npu_geglu": lambda x, dim=-1, *_: (_halved(x, dim), _halved(x, dim)),
    "npu_geglu_grad": lambda dy, x, *_: _like(x),
    "npu_fast_gelu": _like,
    "npu_fast_gelu_backward": lambda dy, x: _like(x),
    "npu_scaled_masked_softmax": lambda x, *_: _like(x),
    "npu_scaled_masked_softmax_backward": lambda dy, y, *_: _like(y),
    "npu_prompt_flash_attention": _attended,
    "npu_incre_flash_attention": _attended,
}
for _name, _shape in _SHAPES.items():
    _library.impl(_name, _shape)
