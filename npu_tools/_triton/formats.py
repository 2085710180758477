"""How NumPy holds each of Triton's element types. Floats that it lacks are held as their bits.

Note [The first axis is the programs']
A block's array has one axis more than the block. The first has a row for each program of the running group, or one row
if they all have the same values. A scalar is an array of one axis, or one of NumPy's scalars if they all have the same.
No value may depend on which programs run together, so sums and products are always taken of contiguous arrays.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl

from npu_tools._triton.programs import gap

Data = Any  # see Note [The first axis is the programs']
Conversion = Callable[[Data], Data]

_FLOAT8 = {
    "fp8e4nv": "float8_e4m3fn",
    "fp8e4b8": "float8_e4m3fnuz",
    "fp8e5": "float8_e5m2",
    "fp8e5b16": "float8_e5m2fnuz",
}
_HELD_AS: dict[str, Any] = {
    **{name: np.dtype(name).type for name in tl.dtype.SINT_TYPES + tl.dtype.UINT_TYPES if name != "int1"},
    **dict.fromkeys([*_FLOAT8, "fp8e4b15"], np.uint8),
    **{"int1": np.bool_, "bf16": np.uint16, "fp16": np.float16, "fp32": np.float32, "fp64": np.float64},
}


_NEW_AXES = [(slice(None), *[None] * count) for count in range(64)]
_LEAST_FOR_TORCH = 4096  # elements, from which its vector instructions make up for the time of a call


def lifted(data: Data, ndim: int) -> Data:
    """With the axes that it needs to be broadcast with an array of so many."""
    return data[_NEW_AXES[ndim - data.ndim]] if 0 < data.ndim < ndim else data


def aligned(*data: Data) -> list[Data]:
    ndim = max([item.ndim for item in data])
    return [lifted(item, ndim) for item in data]


def with_first_axis(data: Data) -> np.ndarray:
    return data if data.ndim else data.reshape(1)


def without_first_axis(data: np.ndarray) -> Data:
    """Where a scalar needs none."""
    return data[0] if data.shape == (1,) else data


def held_as(dtype: tl.dtype) -> Any:
    """A pointer is an int64."""
    return _HELD_AS.get(dtype.name, np.int64)


def is_narrow_float(dtype: tl.dtype) -> bool:
    return dtype.is_floating() and dtype.primitive_bitwidth < 32


def with_torch(function: Callable[..., Any], *data: Data) -> Data:
    """Calls function(torch, *tensors) on the CPU, out of sight of the program's dispatch modes."""
    import torch

    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        tensors = [torch.from_numpy(np.require(item, requirements=["C", "W"])) for item in data]
        return function(torch, *tensors).numpy()[()]


def _from_bfloat16(bits: Data) -> Data:
    return np.left_shift(bits, 16, dtype=np.uint32).view(np.float32)


def _to_bfloat16(values: Data) -> Data:
    """Rounds to nearest, and ties to even."""
    if values.size >= _LEAST_FOR_TORCH and not np.isnan(values).any():  # torch has more than one NaN
        return with_torch(lambda torch, x: x.bfloat16().view(torch.uint16), values)
    bits = values.view(np.uint32)
    rounded = ((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).astype(np.uint16)
    is_nan = values != values
    return np.where(is_nan, np.uint16(0x7FC0), rounded)[()] if is_nan.any() else rounded


def _float8(name: str) -> str:
    if name not in _FLOAT8:
        raise gap(f"arithmetic on {name} is not simulated")
    return _FLOAT8[name]


@functools.cache
def converter(source: str, target: str) -> Conversion | None:
    """What converts between the types with these names, or None if they are the same."""
    if source == target:
        return None
    if source == "bf16" or source.startswith("fp8"):
        finish = converter("fp32", target)
        widen: Conversion = _from_bfloat16
        if source != "bf16":
            widen = functools.partial(with_torch, lambda torch, x: x.view(getattr(torch, _float8(source))).float())
        return widen if finish is None else lambda data: finish(widen(data))
    if target == "bf16":
        return lambda data: _to_bfloat16(data.astype(np.float32, copy=False))
    if target.startswith("fp8"):
        return functools.partial(with_torch, lambda torch, x: x.to(getattr(torch, _float8(target))).view(torch.uint8))
    kind = _HELD_AS[target]
    if {source, target} == {"fp16", "fp32"}:
        in_bulk = functools.partial(with_torch, lambda torch, x: x.half() if target == "fp16" else x.float())
        return lambda data: data.astype(kind) if data.size < _LEAST_FOR_TORCH else in_bulk(data)
    return lambda data: data.astype(kind)


def convert(data: Data, source: tl.dtype, target: tl.dtype) -> Data:
    conversion = converter(source.name, target.name)
    return data if conversion is None else conversion(data)


def constant_maker(dtype: tl.dtype) -> Callable[[Any], Data]:
    """What turns a Python number into a scalar of this type."""
    if dtype.is_bf16() or dtype.is_fp8():
        return lambda number: convert(np.float32(number), tl.float32, dtype)
    return held_as(dtype)


def widened(data: Data, dtype: tl.dtype) -> Data:
    """As numbers that NumPy can compute with."""
    return convert(data, dtype, tl.float32) if is_narrow_float(dtype) else data


def rounded(values: Data, dtype: tl.dtype) -> Data:
    if is_narrow_float(dtype):
        return convert(values.astype(np.float32, copy=False), tl.float32, dtype)
    return values.astype(held_as(dtype), copy=False)


def computing(function: Callable[..., Data], dtype: tl.dtype, *, compares: bool = False) -> Callable[..., Data]:
    """`function` for operands of this type. Narrow floats compute in float32, and round once."""
    if not is_narrow_float(dtype):
        return function

    def compute(*operands: Data) -> Data:
        result = function(*[convert(operand, dtype, tl.float32) for operand in operands])
        return result if compares else rounded(result, dtype)

    return compute


def truncated(data: Data, source: tl.dtype, target: tl.dtype) -> Data:
    """Converts to a narrower float, rounding towards zero."""
    nearest = convert(data, source, target)
    is_too_far = abs(widened(nearest, target)) > abs(widened(data, source))
    bits = nearest.view(f"u{nearest.itemsize}")
    return (bits - is_too_far.astype(bits.dtype)).view(nearest.dtype)
