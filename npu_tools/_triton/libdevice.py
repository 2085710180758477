"""triton.language.extra.cann.libdevice, and with it the functions of tl.math, which on Ascend take any float."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl

from npu_tools._triton import calls, formats
from npu_tools._triton.block import Block, as_block, block, semantic
from npu_tools._triton.formats import Data


def _of_floats(name: str, function: Callable[..., Data], result: tl.dtype | None = None) -> Callable[..., Block]:
    def compute(*operands: Any, ieee_rounding: bool = False) -> Block:
        if len(operands) == 1 and result is None and operands[0].__class__ is Block and operands[0].dtype.is_fp32():
            return block(function(operands[0].data).astype(np.float32, copy=False), tl.float32)
        values = [operand for operand in operands if isinstance(operand, Block)] or [as_block(operands[0])]
        dtype = max(
            (value.dtype for value in values), key=lambda dtype: (dtype.is_floating(), dtype.primitive_bitwidth)
        )
        if not dtype.is_floating():
            raise ValueError(f"{name}: Expected dtype ['bf16', 'fp16', 'fp32', 'fp64'] but got {dtype}")
        wide = tl.float32 if formats.is_narrow_float(dtype) else dtype
        computed = function(*formats.aligned(*[semantic.cast(operand, wide).data for operand in operands]))
        return block(formats.rounded(computed, result or dtype), result or dtype)

    compute.__name__ = compute.__qualname__ = name
    return compute


def _special(name: str) -> Callable[..., Data]:
    return functools.partial(formats.with_torch, lambda torch, x: getattr(torch.special, name)(x))


def _gamma(x: Data) -> Data:
    is_negative = (x < 0) & (np.floor(x) % 2 == 1)
    magnitude = np.exp(_special("gammaln")(x.astype(np.float64)))
    return np.where((x < 0) & (x == np.floor(x)), np.nan, np.where(is_negative, -magnitude, magnitude))[()]


def _divide_towards_zero(x: Data, y: Data) -> Data:
    return formats.truncated(x.astype(np.float64) / y, tl.float64, tl.float32)


_FUNCTIONS: dict[str, Callable[..., Data]] = {
    **{
        name: getattr(np, name) for name in ("ceil", "copysign", "cos", "cosh", "exp", "exp2", "expm1", "floor", "fmod")
    },
    **{name: getattr(np, name) for name in ("hypot", "log", "log10", "log1p", "log2", "reciprocal", "rint", "sin")},
    **{name: getattr(np, name) for name in ("sinh", "sqrt", "tan", "tanh", "trunc")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")},
    **dict.fromkeys(["div_rn", "fast_dividef"], np.divide),
    "cyl_bessel_i0": _special("i0"),
    "div_rz": _divide_towards_zero,
    "erf": _special("erf"),
    "erfinv": _special("erfinv"),
    "fast_expf": np.exp,
    "fdiv": lambda x, y, ieee_rounding=False: x / y,
    "fma": lambda x, y, z: x.astype(np.float64) * y + z,
    "gamma": _gamma,
    "ilogb": lambda x: np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log2(abs(x)))[()],
    "ldexp": lambda x, exponent: np.ldexp(x, exponent.astype(np.int32)),
    "lgamma": _special("gammaln"),
    "nearbyint": np.rint,
    "pow": np.power,
    "relu": lambda x: np.maximum(x, 0),
    "round": lambda x: np.trunc(x + np.copysign(0.5, x.astype(np.float64))),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sqrt_rn": np.sqrt,
}
_TESTS = {"finitef": np.isfinite, "isfinited": np.isfinite, "isinf": np.isinf, "isnan": np.isnan, "signbit": np.signbit}


def _nextafter(arg0: Block, arg1: Any) -> Block:
    kind = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}[arg0.dtype.name]
    bits = [value.data.view(f"i{arg0.dtype.itemsize}") for value in (arg0, semantic.cast(arg1, arg0.dtype))]

    def step(torch: Any, x: Any, y: Any) -> Any:
        return x.view(getattr(torch, kind)).nextafter(y.view(getattr(torch, kind))).view(x.dtype)

    return block(formats.with_torch(step, *formats.aligned(*bits)).view(arg0.data.dtype), arg0.dtype)


def _keeping_integers(of_floats: Callable[[Block], Block]) -> Callable[[Any], Block]:
    return lambda x: as_block(x) if as_block(x).dtype.is_int() else of_floats(x)


calls.libdevice.update(
    {name: _of_floats(name, function) for name, function in _FUNCTIONS.items()},
    **{name: _of_floats(name, function, tl.int1) for name, function in _TESTS.items()},
    abs=tl.abs,
    umulhi=tl.umulhi,
    nextafter=_nextafter,
    float_as_int=lambda arg0: semantic.bitcast(arg0, tl.int32),
)
calls.libdevice["ceil"] = _keeping_integers(calls.libdevice["ceil"])
for _name in _FUNCTIONS.keys() & vars(tl.math).keys():
    calls.replaces(getattr(tl.math, _name))(calls.libdevice[_name])
calls.add_to_language(*calls.libdevice.values())
globals().update(calls.libdevice)
