"""The builder of Triton's interpreter, with device memory, right answers for narrow floats, and IEEE's NaN rules."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import InterpreterBuilder, InterpreterOptions, TensorHandle

from npu_tools._findings.process import note_gap
from npu_tools._triton import formats
from npu_tools._triton.formats import Data
from npu_tools._triton.memory import Memory

# On scalars, Python's operators take a tenth of the time of NumPy's functions.
_COMPARISONS = {
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
}
_OPERATORS: dict[Any, Any] = {
    **_COMPARISONS,
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
}

OPTIONS = {debug: InterpreterOptions(debug=debug, sanitize_overflow=debug) for debug in (False, True)}


def _quotient(dividend: Data, divisor: Data) -> Data:
    """Rounds towards zero."""
    return (dividend - np.fmod(dividend, divisor)) // divisor


class Builder(InterpreterBuilder):
    memory: Memory | None = None  # while a kernel runs
    last_binary: tuple[Callable[..., Data], tl.dtype]  # the function, and its operands' type

    def __getattr__(self, name: str) -> Any:
        if name.startswith("create_"):
            raise NotImplementedError(note_gap(f"Triton's {name.removeprefix('create_')} is not simulated"))
        raise AttributeError(name)

    def binary_op(self, lhs: TensorHandle, rhs: TensorHandle, op: Any) -> TensorHandle:
        compares = op in _COMPARISONS
        function = operator.xor if op is np.subtract and lhs.dtype.is_bool() else _OPERATORS.get(op, op)
        function = formats.computing(function, lhs.dtype, compares=compares)
        self.last_binary = function, lhs.dtype
        if compares:
            return TensorHandle(function(lhs.data, rhs.data), tl.int1)
        return TensorHandle(function(lhs.data, rhs.data).astype(lhs.data.dtype, copy=False), lhs.dtype)

    def create_idiv(self, lhs: TensorHandle, rhs: TensorHandle) -> TensorHandle:
        return self.binary_op(lhs, rhs, _quotient)

    def create_ashr(self, lhs: TensorHandle, rhs: TensorHandle) -> TensorHandle:
        return self.binary_op(lhs, rhs, np.right_shift)

    def create_minnumf(self, lhs: TensorHandle, rhs: TensorHandle) -> TensorHandle:
        return self.binary_op(lhs, rhs, np.fmin)

    def create_maxnumf(self, lhs: TensorHandle, rhs: TensorHandle) -> TensorHandle:
        return self.binary_op(lhs, rhs, np.fmax)

    def create_clampf(self, x: TensorHandle, low: TensorHandle, high: TensorHandle, nans: Any) -> TensorHandle:
        if nans == tl.PropagateNan.ALL:
            return self.create_minimumf(self.create_maximumf(x, low), high)
        return self.create_minnumf(self.create_maxnumf(x, low), high)

    def create_umulhi(self, lhs: TensorHandle, rhs: TensorHandle) -> TensorHandle:
        unsigned = f"u{lhs.data.itemsize}"
        return super().create_umulhi(*(TensorHandle(x.data.view(unsigned), x.dtype) for x in (lhs, rhs)))

    def create_dot(self, a: TensorHandle, b: TensorHandle, total: TensorHandle, *_: object) -> TensorHandle:
        left, right, addend = (formats.widened(x.data, x.dtype) for x in (a, b, total))
        if total.dtype.is_int():  # NumPy's product of integers is a slow loop, and float64 holds these exactly
            product = (left.astype(np.float64) @ right.astype(np.float64)).astype(np.int64)
        else:
            product = left @ right
        return TensorHandle(formats.rounded(product + addend, total.dtype), total.dtype)

    def create_histogram(self, values: TensorHandle, bins: int, mask: TensorHandle | None) -> TensorHandle:
        counted = values.data if mask is None else values.data[mask.data]
        counted = counted[(counted >= 0) & (counted < bins)].astype(np.intp)
        return TensorHandle(np.bincount(counted, minlength=bins).astype(np.int32), tl.int32)

    def create_masked_load(self, pointers: TensorHandle, mask: Any, other: Any, *_: Any, **__: Any) -> TensorHandle:
        assert self.memory is not None
        dtype = pointers.get_element_ty()
        wanted = np.asarray(mask.data if isinstance(mask, TensorHandle) else mask, bool)
        filler = None if other is None else other.data
        return TensorHandle(
            self.memory.load(pointers.data.view(np.int64), formats.held_as(dtype), wanted, filler), dtype
        )

    def create_masked_store(self, pointers: TensorHandle, values: TensorHandle, mask: Any, *_: object) -> None:
        assert self.memory is not None
        wanted = np.asarray(mask.data if isinstance(mask, TensorHandle) else mask, bool)
        self.memory.store(pointers.data.view(np.int64), np.broadcast_to(values.data, wanted.shape), wanted)

    def create_tensor_pointer_load(self, pointer: Any, checked: Any, padding: Any, *_: object) -> TensorHandle:
        pointers, mask = pointer.materialize_pointers(checked)
        dtype = pointers.get_element_ty()
        is_nan = padding is not None and padding.name == "PAD_NAN"
        other = TensorHandle(formats.constant_maker(dtype)(np.nan), dtype) if is_nan else None
        return self.create_masked_load(pointers, mask, other)

    def create_print(self, prefix: str, as_hex: bool, values: list[TensorHandle], is_signed: object) -> None:
        for value in values or [None]:
            data = None if value is None else value.data if as_hex else formats.widened(value.data, value.dtype)
            if data is not None and as_hex:
                data = np.vectorize(hex)(data.view(f"u{data.itemsize}"))
            print(f"pid {self.grid_idx}{prefix}{'' if data is None else np.squeeze(data)}")


builder = Builder()
