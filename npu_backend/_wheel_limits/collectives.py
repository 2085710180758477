"""The layouts and dtypes that torch_npu's process group refuses. Ours copies and converts such tensors instead."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils import _pytree as pytree

from npu_backend._wheel_limits.limit import Limit, dtype_name

_SOURCE = "torch_npu 2.13.0, csrc/distributed/ProcessGroupHCCL.cpp"

Rule = Callable[[torch.Tensor], str | None]


def _layout(tensor: torch.Tensor) -> str:
    return f"has sizes {list(tensor.shape)} and strides {list(tensor.stride())}"


def _contiguous(tensor: torch.Tensor) -> str | None:
    formats = (torch.contiguous_format, torch.channels_last, torch.channels_last_3d)
    if any(tensor.is_contiguous(memory_format=format) for format in formats):
        return None
    return f"{_layout(tensor)}; it must be contiguous"


def _dense(tensor: torch.Tensor) -> str | None:
    if torch.ops.aten.is_non_overlapping_and_dense(tensor):
        return None
    return f"{_layout(tensor)}; it must be non-overlapping and dense"


def _real(tensor: torch.Tensor) -> str | None:
    return f"is {dtype_name(tensor.dtype)}; it must not be complex" if tensor.is_complex() else None


def _signed(tensor: torch.Tensor) -> str | None:
    if tensor.dtype not in (torch.bool, torch.uint8):
        return _real(tensor)
    return f"is {dtype_name(tensor.dtype)}; it accepts float32, float16, bfloat16, int8, int16, int32 and int64"


_RULES: dict[str, dict[str, list[Rule]]] = {
    "_allgather_base_": {"input_tensor": [_contiguous], "output_tensor": [_contiguous]},
    "_reduce_scatter_base_": {"input_tensor": [_contiguous, _signed]},
    "allgather_": {"input_tensors": [_contiguous], "output_tensors": [_dense]},
    "allreduce_": {"tensors": [_contiguous]},
    "allreduce_coalesced_": {"tensors": [_dense]},
    "alltoall_": {"input_tensors": [_contiguous], "output_tensors": [_contiguous]},
    "alltoall_base_": {"input": [_contiguous], "output": [_contiguous]},
    "broadcast_": {"tensors": [_contiguous]},
    "gather_": {"input_tensors": [_contiguous, _real], "output_tensors": [_dense]},
    "recv_": {"tensors": [_contiguous]},
    "reduce_": {"tensors": [_contiguous, _real]},
    "reduce_scatter_": {"input_tensors": [_dense, _signed], "output_tensors": [_contiguous]},
    "reduce_scatter_tensor_coalesced_": {"inputs": [_dense], "outputs": [_dense]},
    "scatter_": {"output_tensors": [_contiguous]},
    "send": {"tensors": [_contiguous]},
}


def _objection(rules: dict[str, list[Rule]], arguments: dict[str, Any]) -> str | None:
    for name, checks in rules.items():
        for tensor in pytree.tree_leaves(arguments[name]):
            if problem := next(filter(None, (check(tensor) for check in checks)), None):
                return f"{name.removesuffix('s')} {problem}"
    return None


def limits() -> Iterator[Limit]:
    for name, rules in _RULES.items():
        yield Limit(getattr(torch.ops.c10d, name).default, functools.partial(_objection, rules), _SOURCE)
