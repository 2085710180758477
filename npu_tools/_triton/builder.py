"""The builder of Triton's interpreter, with device memory, right answers for narrow floats, and IEEE's NaN rules.

A handle's array always has the programs' axis: see Note [The first axis is the programs'].
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import InterpreterBuilder, InterpreterOptions, TensorHandle

from npu_tools._triton import formats, tiles
from npu_tools._triton.formats import Data
from npu_tools._triton.memory import Lanes, present_memory
from npu_tools._triton.programs import expect_turn, gap, running
from npu_tools._triton.tiles import Tile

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


def product(a: Data, a_type: tl.dtype, b: Data, b_type: tl.dtype, addend: Data, dtype: tl.dtype) -> Data:
    """The addend may be None."""
    left, right = (np.ascontiguousarray(formats.widened(*each)) for each in ((a, a_type), (b, b_type)))
    if dtype.is_int():  # NumPy's product of integers is a slow loop, and float64 holds these exactly
        left, right = left.astype(np.float64), right.astype(np.float64)
    result = (left @ right).astype(np.int64) if dtype.is_int() else left @ right
    return formats.rounded(result if addend is None else result + formats.widened(addend, dtype), dtype)


def _numbers(handles: list[TensorHandle]) -> list[Data]:
    return [tiles.number(handle.data) for handle in handles]


def _tile(base: TensorHandle, shape: Any, strides: Any, offsets: Any, sizes: Any) -> Tile:
    pointer = formats.without_first_axis(base.data.view(np.int64))
    return Tile(pointer, base.get_element_ty(), _numbers(shape), _numbers(strides), _numbers(offsets), tuple(sizes))


def _window(descriptor: Any, offsets: list[TensorHandle]) -> Tile:
    if (offsets[-1].data * descriptor.base.get_element_ty().itemsize % 16).any():
        raise ValueError("a descriptor's block must start at a multiple of 16 bytes")
    return _tile(descriptor.base, descriptor.shape, descriptor.strides, offsets, descriptor.block_shape)


class Builder(InterpreterBuilder):
    last_binary: tuple[Callable[..., Data], tl.dtype]  # the function, and its operands' type

    def __getattr__(self, name: str) -> Any:
        if name.startswith("create_"):
            raise gap(f"Triton's {name.removeprefix('create_')} is not simulated")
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
        return TensorHandle(product(a.data, a.dtype, b.data, b.dtype, total.data, total.dtype), total.dtype)

    def create_histogram(self, values: TensorHandle, bins: int, mask: TensorHandle | None) -> TensorHandle:
        numbers, wanted = np.broadcast_arrays(values.data.astype(np.int64), True if mask is None else mask.data)
        places = numbers + bins * np.arange(len(numbers))[:, None]
        counts = np.bincount(places[wanted & (numbers >= 0) & (numbers < bins)], minlength=bins * len(numbers))
        return TensorHandle(counts.astype(np.int32).reshape(-1, bins), tl.int32)

    def create_splat(self, block_type: tl.block_type, value: TensorHandle) -> TensorHandle:
        sizes = [int(size) for size in block_type.shape]
        return self.create_broadcast(TensorHandle(value.data.reshape(-1, *[1] * len(sizes)), value.dtype), sizes)

    def create_unsplat(self, value: TensorHandle) -> TensorHandle:
        return TensorHandle(value.data.reshape(-1), value.dtype)

    def create_broadcast(self, value: TensorHandle, sizes: Any) -> TensorHandle:
        return TensorHandle(np.broadcast_to(value.data, (len(value.data), *sizes)), value.dtype)

    def create_reshape(self, value: TensorHandle, sizes: Any, can_reorder: bool) -> TensorHandle:
        return TensorHandle(value.data.reshape(len(value.data), *sizes), value.dtype)

    def create_expand_dims(self, value: TensorHandle, axis: int) -> TensorHandle:
        return TensorHandle(np.expand_dims(value.data, axis + 1), value.dtype)

    def create_trans(self, value: TensorHandle, order: Any) -> TensorHandle:
        return TensorHandle(value.data.transpose(0, *(int(axis) + 1 for axis in order)), value.dtype)

    def create_cat(self, lhs: TensorHandle, rhs: TensorHandle) -> TensorHandle:
        count = max(len(lhs.data), len(rhs.data))
        halves = [np.broadcast_to(half.data, (count, half.data.shape[1])) for half in (lhs, rhs)]
        return TensorHandle(np.concatenate(halves, 1), lhs.dtype)

    def create_join(self, lhs: TensorHandle, rhs: TensorHandle) -> TensorHandle:
        return TensorHandle(np.stack(np.broadcast_arrays(lhs.data, rhs.data), -1), lhs.dtype)

    def create_gather(self, source: TensorHandle, indices: TensorHandle, axis: int) -> TensorHandle:
        return TensorHandle(np.take_along_axis(source.data, indices.data, axis + 1), source.dtype)

    def create_masked_load(self, pointers: TensorHandle, mask: Any, other: Any, *_: Any, **__: Any) -> TensorHandle:
        dtype, lanes = pointers.get_element_ty(), Lanes.at(pointers.data.view(np.int64))
        loaded = present_memory().load(lanes, formats.held_as(dtype), mask.data, None if other is None else other.data)
        return TensorHandle(formats.with_first_axis(loaded), dtype)

    def create_masked_store(self, pointers: TensorHandle, values: TensorHandle, mask: Any, *_: object) -> None:
        present_memory().store(Lanes.at(pointers.data.view(np.int64)), values.data, mask.data)

    def create_make_block_ptr(
        self, base: TensorHandle, shape: Any, strides: Any, offsets: Any, sizes: Any, order: Any
    ) -> Tile:
        return _tile(base, shape, strides, offsets, sizes)

    def create_advance(self, tile: Tile, offsets: list[TensorHandle]) -> Tile:
        return tile.advanced(_numbers(offsets))

    def create_tensor_pointer_load(self, tile: Tile, checked: Any, padding: Any, *_: object) -> TensorHandle:
        lanes, mask = tile.lanes(checked)
        is_nan = padding is not None and padding.name == "PAD_NAN"
        other = formats.constant_maker(tile.dtype)(np.nan) if is_nan else None
        return TensorHandle(present_memory().load(lanes, formats.held_as(tile.dtype), mask, other), tile.dtype)

    def create_tensor_pointer_store(self, tile: Tile, values: TensorHandle, checked: Any, *_: object) -> None:
        lanes, mask = tile.lanes(checked)
        present_memory().store(lanes, values.data, mask)

    def create_descriptor_load(self, descriptor: Any, offsets: list[TensorHandle], *_: object) -> TensorHandle:
        return self.create_tensor_pointer_load(_window(descriptor, offsets), range(len(offsets)), descriptor.padding)

    def create_descriptor_store(self, descriptor: Any, values: TensorHandle, offsets: list[TensorHandle]) -> None:
        self.create_tensor_pointer_store(_window(descriptor, offsets), values, range(len(offsets)))

    def create_descriptor_gather(
        self, descriptor: Any, rows: TensorHandle, column: TensorHandle, _: object
    ) -> TensorHandle:
        loaded = [self.create_descriptor_load(descriptor, [TensorHandle(row, tl.int32), column]) for row in rows.data.T]
        return TensorHandle(np.concatenate(np.broadcast_arrays(*(row.data for row in loaded)), 1), loaded[0].dtype)

    def create_descriptor_scatter(
        self, descriptor: Any, values: TensorHandle, rows: TensorHandle, column: TensorHandle
    ) -> None:
        for index, row in enumerate(rows.data.T):
            part = TensorHandle(values.data[:, index : index + 1], values.dtype)
            self.create_descriptor_store(descriptor, part, [TensorHandle(row, tl.int32), column])

    def create_print(self, prefix: str, as_hex: bool, values: list[TensorHandle], is_signed: object) -> None:
        expect_turn()
        if running.is_repeat:
            return
        start = f"pid {tuple(map(int, running.ids))}{prefix}"
        if not values:
            print(start)
        for value in values:
            if as_hex:
                data = np.vectorize(hex)(value.data.view(f"u{value.data.itemsize}"))
            else:
                data = formats.widened(value.data, value.dtype)
            print(f"{start}{np.squeeze(data)}")


builder = Builder()
