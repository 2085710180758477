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
from npu_tools._triton.calls import NotAScalar, callee, replaces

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
        return [np.broadcast_to(result, data[0].shape) for result in typed]

    def combine(earlier: Arrays, later: Arrays) -> Arrays:
        try:
            return call(*earlier, *later)
        except NotAScalar:  # it branches on its arguments
            each = [call(*scalars) for scalars in zip(*(array.flat for array in earlier + later), strict=True)]
            return [np.array(column).reshape(earlier[0].shape) for column in zip(*each, strict=True)]

    return combine


def _unpack(input: Any) -> list[Block]:
    blocks = input if isinstance(input, list) else [input]
    if len({item.data.shape for item in blocks}) != 1:
        raise ValueError("all blocks of a reduction or a scan must have the same shape")
    return blocks


@replaces(tl.reduce)
def reduce(input: Any, axis: int | None, combine_fn: Any, keep_dims: bool = False) -> Any:
    blocks = _unpack(input)
    if known := _KNOWN.get(id(combine_fn)):
        value = blocks[0]
        results = [formats.rounded(known.reduce(formats.widened(value.data, value.dtype), axis), value.dtype)]
    else:
        combine = _combiner(combine_fn, [item.dtype for item in blocks])
        rows = [np.ravel(item.data) if axis is None else np.moveaxis(item.data, axis, 0) for item in blocks]
        # Neighbours are combined, so the function need not be commutative.
        while (count := len(rows[0])) > 1:
            pairs = combine([row[: count - 1 : 2] for row in rows], [row[1::2] for row in rows])
            rows = [np.concatenate([pair, row[count - count % 2 :]]) for pair, row in zip(pairs, rows, strict=True)]
        results = [row[0] for row in rows]
    if keep_dims:
        kept = tuple(range(blocks[0].data.ndim)) if axis is None else axis
        results = [np.expand_dims(result, kept) for result in results]
    reduced = [block(result, item.dtype) for result, item in zip(results, blocks, strict=True)]
    return reduced if isinstance(input, list) else reduced[0]


@replaces(tl.core._reduce_with_indices)
def _reduce_with_indices(input: Block, axis: int, combine_fn: Any, keep_dims: bool = False) -> Any:
    values = formats.widened(input.data, input.dtype)
    if (find := _FINDERS.get(id(combine_fn))) and not (values.dtype.kind == "f" and np.isnan(values).any()):
        places = find(values, axis, keepdims=True)
        found = [(np.take_along_axis(input.data, places, axis), input.dtype), (places.astype(np.int32), tl.int32)]
        return [block(data if keep_dims else data.squeeze(axis)[()], dtype) for data, dtype in found]
    positions = np.indices(input.data.shape, np.int32, sparse=True)[axis]
    return reduce([input, block(np.broadcast_to(positions, input.data.shape), tl.int32)], axis, combine_fn, keep_dims)


@replaces(tl.associative_scan)
def associative_scan(input: Any, axis: int, combine_fn: Any, reverse: bool = False) -> Any:
    blocks, order = _unpack(input), -1 if reverse else 1
    rows = [np.moveaxis(item.data, axis, 0)[::order] for item in blocks]
    if known := _KNOWN.get(id(combine_fn)):
        dtype = blocks[0].dtype
        rows = [formats.rounded(known.accumulate(formats.widened(rows[0], dtype)), dtype)]
    else:
        combine, reach = _combiner(combine_fn, [item.dtype for item in blocks]), 1
        while reach < len(rows[0]):
            joined = combine([row[:-reach] for row in rows], [row[reach:] for row in rows])
            rows = [np.concatenate([row[:reach], rest]) for row, rest in zip(rows, joined, strict=True)]
            reach *= 2
    scanned = [block(np.moveaxis(row[::order], 0, axis), item.dtype) for row, item in zip(rows, blocks, strict=True)]
    return scanned if isinstance(input, list) else scanned[0]


_upstream_max = callee(tl.max)


@replaces(tl.max)
@functools.wraps(_upstream_max)
def _max(input: Block, axis: int | None = None, *args: Any, propagate_nan: Any = False, **kwargs: Any) -> Any:
    """triton-ascend adds `propagate_nan`."""
    result = _upstream_max(input, axis, *args, **kwargs)
    if propagate_nan in (False, tl.PropagateNan.NONE) or not input.dtype.is_floating() or isinstance(result, list):
        return result
    has_nan = np.isnan(formats.widened(input.data, input.dtype)).any(axis).reshape(result.data.shape)
    return block(np.where(has_nan, np.nan, result.data).astype(result.data.dtype)[()], result.dtype)
