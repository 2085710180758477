"""Ops that torch_npu refuses where this backend composes them, or calls another aclnn operator.

test/programs/operator_limits.py finds these, by running OpInfo's dtypes under both clients.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import torch

from npu_backend._wheel_limits.limit import Limit, dtype_name
from npu_backend.npu import get_soc_version

_COMPLEX = "complex32 complex64 complex128"
_INTEGERS = "uint8 int8 int16 int32 int64"
_FIRST_A2 = 220

# The op, with the dtypes of its first argument that Atlas A2 and A3 refuse in the operator that torch_npu calls.
_PASSED_ON = {
    "_prelu_kernel.default": ("aclnnPrelu", "float64"),
    "celu.default": ("aclnnCelu", "float64"),
    "isclose.default": ("aclnnIsClose", "complex64 complex128"),
    "l1_loss.default": ("aclnnL1Loss", "float64"),
    "mv.default": ("aclnnMv", f"float64 complex64 complex128 {_INTEGERS}"),
    "normal.Tensor_Tensor": ("aclnnNormalTensorTensor", "float64"),
    "normal_.default": ("aclnnInplaceNormal", _COMPLEX),
    "repeat_interleave.self_int": ("aclnnRepeatInterleaveInt", f"float64 {_COMPLEX}"),
    "rrelu_with_noise.default": ("aclnnRReluWithNoise", "float64"),
    "soft_margin_loss.default": ("aclnnSoftMarginLoss", "float64"),
}


def _passed_on(operator: str, refused: str, arguments: dict[str, Any]) -> str | None:
    name, tensor = next(iter(arguments.items()))
    if dtype_name(tensor.dtype) not in refused.split() or tensor.numel() == 0 or get_soc_version() < _FIRST_A2:
        return None
    return f"{name} is {dtype_name(tensor.dtype)}; it goes to {operator}, which refuses {', '.join(refused.split())}"


def _kl_div(arguments: dict[str, Any]) -> str | None:
    if arguments.get("log_target") and get_soc_version() >= _FIRST_A2:
        return "log_target is True; it goes to aclnnKlDiv, which accepts only False"
    return _passed_on("aclnnKlDiv", "float64", arguments)


def _svd(arguments: dict[str, Any]) -> str | None:
    dtype = arguments["A"].dtype
    return None if dtype == torch.float32 else f"A is {dtype_name(dtype)}; it accepts float32"


def _to_copy(arguments: dict[str, Any]) -> str | None:
    wanted = arguments.get("memory_format")
    if wanted not in (torch.channels_last, torch.channels_last_3d):
        return None
    return f"memory_format is {wanted}; it accepts torch.contiguous_format and torch.preserve_format"


def _source(operator: str) -> str:
    return f"torch_npu 2.13.0's choice of operator, and those in `npu-backend chips {operator}`"


def limits() -> Iterator[Limit]:
    aten = torch.ops.aten
    for name, (operator, refused) in _PASSED_ON.items():
        yield Limit(attrgetter(name)(aten), functools.partial(_passed_on, operator, refused), _source(operator))
    yield Limit(aten.kl_div.default, _kl_div, _source("aclnnKlDiv"))
    yield Limit(aten._linalg_svd.default, _svd, "Ascend/op-plugin, ops/opapi/LinalgSvdKernelNpuOpApi.cpp")
    yield Limit(aten._to_copy.default, _to_copy, "torch_npu 2.13.0, csrc/aten/common/ToKernelNpu.cpp")
