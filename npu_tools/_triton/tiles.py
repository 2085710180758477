"""Block pointers and tensor descriptors: windows on a strided tensor."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import triton.language as tl

from npu_tools._triton.formats import Data, lifted
from npu_tools._triton.memory import Lanes


@functools.lru_cache(256)
def _steps(sizes: tuple[int, ...]) -> list[np.ndarray]:
    """For each dimension of a block, the positions along it."""
    return list(np.indices((1, *sizes), np.int64, sparse=True)[1:])


class Tile(NamedTuple):
    """Its numbers are integers, or arrays with one for each program."""

    base: Data
    dtype: tl.dtype
    shape: Sequence[Data]
    strides: Sequence[Data]
    offsets: Sequence[Data]
    sizes: tuple[int, ...]

    def advanced(self, offsets: Sequence[Data]) -> Tile:
        if len(offsets) != len(self.offsets):
            raise ValueError(f"a block pointer of {len(self.offsets)} dimensions is advanced along {len(offsets)}")
        return self._replace(offsets=[old + new for old, new in zip(self.offsets, offsets, strict=True)])

    def lanes(self, checked: Collection[int]) -> tuple[Lanes, Data]:
        """The pointers, and a mask unless all are inside the dimensions that are checked."""
        ndim, itemsize = len(self.sizes) + 1, self.dtype.primitive_bitwidth // 8
        start, mask = 0, None
        terms = []
        for axis, steps in enumerate(_steps(self.sizes)):
            offset, stride, extent = self.offsets[axis], self.strides[axis], self.shape[axis]
            start = start + offset * stride
            terms.append(steps * _spread(stride, ndim))
            if axis in checked and _any((offset < 0) | (offset + self.sizes[axis] > extent)):
                positions = steps + _spread(offset, ndim)
                inside = (positions >= 0) & (positions < _spread(extent, ndim))
                mask = inside if mask is None else mask & inside
        rows = lifted(self.base + start * itemsize, ndim)
        for term in terms[:-1]:
            rows = rows + term * itemsize
        return Lanes(rows, terms[-1], itemsize), mask


def number(data: Data) -> Data:
    """A scalar's data, as a tile holds it."""
    return int(data.item()) if data.size == 1 else data.reshape(-1).astype(np.int64, copy=False)


def _spread(value: Data, ndim: int) -> Data:
    return value if value.__class__ is int else lifted(value, ndim)


def _any(truths: Data) -> bool:
    return truths if truths.__class__ is bool else truths.any()
