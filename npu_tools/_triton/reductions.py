"""tl.reduce and tl.associative_scan, which call the kernel's own function on whole slices at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.language import standard

from npu_tools._triton import formats
from npu_tools._triton.block import Block, block, semantic
from npu_tools._triton.calls import callee, replaces
from npu_tools._triton.rewriting import NotAScalar

Arrays = list[np.ndarray]

# By the id of one of Triton's own combining functions.
_KNOWN: dict[int, np.ufunc] = {
    id(standard._sum_combine): np.add,
    id(standard._prod_combine): np.multiply,
    id(standard._elementwise_max): np.fmax,
    id(standard._elementwise_min): np.fmin,
    id(standard._xor_combine): np.bitwise_xor,
}
_FINDERS: dict[int, Any] = {
    id(standard._argmax_combine_tie_break_left): np.argmax,
    id(standard._argmin_combine_tie_break_left): np.argmin,
}


def _combiner(function: Any, dtypes: list[tl.dtype]) -> Callable[[Arrays, Arrays], Arrays]:
    def call(*data: formats.Data) -> Arrays:
        results = callee(function)(*map(block, data, dtypes * 2))
        results = results if isinstance(results, list) else [results]
        typed = [semantic.cast(result, dtype).data for result, dtype in zip(results, dtypes, strict=True)]
        return [np.broadcast_to(formats.lifted(result, data[0].ndim), data[0].shape) for result in typed]

    def combine(earlier: Arrays, later: Arrays) -> Arrays:
        try:
            return call(*earlier, *later)
        except NotAScalar:  # it branches on its arguments
            each = [call(*scalars) for scalars in zip(*(array.flat for array in earlier + later), strict=True)]
            return [np.array(column).reshape(earlier[0].shape) for column in zip(*each, strict=True)]

    return combine


def _unpack(input: Any) -> list[Block]:
    blocks = input if isinstance(input, list) else [input]
    if len(blocks) > 1 and len({item.sizes for item in blocks}) != 1:
        raise ValueError("all blocks of a reduction or a scan must have the same shape")
    return blocks


def _along(value: Block, axis: int | None) -> tuple[np.ndarray, int]:
    """The array, and its axis for the block's. With none, all of a program's lanes are put in a row."""
    data = formats.with_first_axis(value.data)
    if axis is None or data.ndim == 1:
        return data.reshape(len(data), -1), 1
    if not -data.ndim < axis < data.ndim - 1:
        raise ValueError(f"axis {axis} is not one of {value.type}")
    return data, axis + (data.ndim if axis < 0 else 1)


def _rows(blocks: list[Block], axis: int | None) -> tuple[Arrays, int]:
    """Arrays of one shape that have the axis second, and where it was."""
    arrays, axes = zip(*(_along(item, axis) for item in blocks), strict=True)
    return [np.moveaxis(array, axes[0], 1) for array in np.broadcast_arrays(*arrays)], axes[0]


def _reduced(data: np.ndarray, dtype: tl.dtype, whole: Block, axis: int | None, keep_dims: bool) -> Block:
    if keep_dims:
        sizes = list(whole.sizes)
        if axis is None:
            sizes = [1] * len(sizes)
        else:
            sizes[axis] = 1
        data = data.reshape(len(data), *sizes)
    return block(formats.without_first_axis(data), dtype)


@replaces(tl.reduce)
def reduce(input: Any, axis: int | None, combine_fn: Any, keep_dims: bool = False) -> Any:
    blocks = _unpack(input)
    if known := _KNOWN.get(id(combine_fn)):
        (data, along), dtype = _along(blocks[0], axis), blocks[0].dtype
        results = [formats.rounded(known.reduce(np.ascontiguousarray(formats.widened(data, dtype)), along), dtype)]
    else:
        combine, (rows, _) = _combiner(combine_fn, [item.dtype for item in blocks]), _rows(blocks, axis)
        # Neighbours are combined, so the function need not be commutative.
        while (count := rows[0].shape[1]) > 1:
            pairs = combine([row[:, : count - 1 : 2] for row in rows], [row[:, 1::2] for row in rows])
            rests = [row[:, count - count % 2 :] for row in rows]
            rows = [np.concatenate(parts, 1) for parts in zip(pairs, rests, strict=True)]
        results = [row[:, 0] for row in rows]
    reduced = [_reduced(data, item.dtype, item, axis, keep_dims) for data, item in zip(results, blocks, strict=True)]
    return reduced if isinstance(input, list) else reduced[0]


@replaces(tl.core._reduce_with_indices)
def _reduce_with_indices(input: Block, axis: int, combine_fn: Any, keep_dims: bool = False) -> Any:
    data, along = _along(input, axis)
    values = formats.widened(data, input.dtype)
    # Where a NaN goes depends on the function's own comparisons.
    if (find := _FINDERS.get(id(combine_fn))) and not (values.dtype.kind == "f" and np.isnan(values).any()):
        places = find(values, along, keepdims=True)
        found = [(np.take_along_axis(data, places, along), input.dtype), (places.astype(np.int32), tl.int32)]
        return [_reduced(each.squeeze(along), dtype, input, axis, keep_dims) for each, dtype in found]
    positions = block(np.broadcast_to(np.indices(data.shape, np.int32, sparse=True)[along], data.shape), tl.int32)
    return reduce([input, positions], axis, combine_fn, keep_dims)


@replaces(tl.associative_scan)
def associative_scan(input: Any, axis: int, combine_fn: Any, reverse: bool = False) -> Any:
    blocks = _unpack(input)
    order = -1 if reverse else 1
    rows, along = _rows(blocks, axis)
    rows = [row[:, ::order] for row in rows]
    if known := _KNOWN.get(id(combine_fn)):
        dtype = blocks[0].dtype
        rows = [formats.rounded(known.accumulate(formats.widened(rows[0], dtype), 1), dtype)]
    else:
        combine, reach = _combiner(combine_fn, [item.dtype for item in blocks]), 1
        while reach < rows[0].shape[1]:
            joined = combine([row[:, :-reach] for row in rows], [row[:, reach:] for row in rows])
            rows = [np.concatenate([row[:, :reach], rest], 1) for row, rest in zip(rows, joined, strict=True)]
            reach *= 2
    scanned = [
        block(np.moveaxis(row[:, ::order], 1, along), item.dtype) for row, item in zip(rows, blocks, strict=True)
    ]
    return scanned if isinstance(input, list) else scanned[0]


_upstream_sum = callee(tl.sum)


@replaces(tl.sum)
def _sum(input: Block, axis: int | None = None, keep_dims: bool = False, dtype: tl.dtype | None = None) -> Block:
    if dtype is None and isinstance(input, Block) and input.dtype.is_fp32():
        return reduce(input, axis, standard._sum_combine, keep_dims)
    return _upstream_sum(input, axis, keep_dims, dtype)


_upstream_max = callee(tl.max)


@replaces(tl.max)
@functools.wraps(_upstream_max)
def _max(input: Block, axis: int | None = None, *args: Any, propagate_nan: Any = False, **kwargs: Any) -> Any:
    """triton-ascend adds `propagate_nan`."""
    result = _upstream_max(input, axis, *args, **kwargs)
    if propagate_nan in (False, tl.PropagateNan.NONE) or not input.dtype.is_floating() or isinstance(result, list):
        return result
    data, along = _along(input, axis)
    has_nan = np.isnan(formats.widened(data, input.dtype)).any(along).reshape(result.data.shape)
    return block(np.where(has_nan, np.nan, result.data).astype(result.data.dtype)[()], result.dtype)
