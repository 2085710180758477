"""A kernel's loads, stores and atomic operations, which csrc/sim/triton/kernel_memory.h makes and watches."""

from __future__ import annotations

import ctypes
import dataclasses
import enum
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from npu_tools._simulator.bindings import library
from npu_tools._triton import programs, simulator
from npu_tools._triton.formats import Data, lifted
from npu_tools._triton.programs import running

# See Note [Pointers know their tensor].
TAG_SHIFT = 52
ADDRESS_MASK = (1 << TAG_SHIFT) - 1

# The values of npusimAction, npusimOutcome and aclDataType.
Action = enum.IntEnum("Action", "LOAD STORE ADD MAX MIN AND OR XOR EXCHANGE COMPARE_AND_SWAP", start=0)
_FAILED, _INVALID, _OUT_OF_ORDER, _TOO_MANY, _START_AGAIN = range(1, 6)
_ACL_TYPES = {
    **{"fp32": 0, "fp16": 1, "int8": 2, "int32": 3, "uint8": 4, "int16": 6, "uint16": 7, "uint32": 8, "int64": 9},
    **{"uint64": 10, "fp64": 11, "int1": 12, "bf16": 27},
}

Shape = tuple[int, ...]
_NO_ROWS = np.int64(0)


class Lanes(NamedTuple):
    """Pointers, as `rows + scale * columns`. The rows do not vary along a block's last dimension."""

    rows: Data
    columns: Data  # int32 or int64
    scale: int

    @staticmethod
    def at(pointers: Data) -> Lanes:
        return Lanes(_NO_ROWS, pointers, 1)


@dataclasses.dataclass(slots=True)
class Tensor:
    name: str
    pointer: int
    size: int


class _Fault(ctypes.Structure):
    _fields_ = (("pointer", ctypes.c_int64), ("can_go_on", ctypes.c_bool))


@functools.lru_cache(4096)
def _layout(
    action: int, kind: Any, dtype: int, column_size: int, scale: int, count: int, *shapes: Shape
) -> tuple[bytes, bytes, Shape]:
    """The npusimAccess, its dimensions and its result's shape, for rows, columns and a mask of these shapes."""
    ndim = max(1, *map(len, shapes))
    rank = max(2, ndim)
    full = [(shape[:1] or (1,)) + (1,) * (rank - max(1, len(shape))) + shape[1:] for shape in shapes]
    sizes = np.broadcast_shapes(*full, (count,) + (1,) * (rank - 1))
    dimensions = [
        [sizes[axis], *(math.prod(shape[axis + 1 :]) if shape[axis] > 1 else 0 for shape in full)]
        for axis in range(rank)
    ]
    access = [action, dtype, np.dtype(kind).itemsize, column_size, scale, rank]
    return np.array(access, np.int64).tobytes(), np.array(dimensions, np.int64).tobytes(), sizes[:ndim]


def _raw(data: Data) -> Any:
    """For ctypes. Copying a small array is quicker than asking for its address."""
    if data.nbytes <= 1024 or (data.nbytes <= 16384 and data.flags.c_contiguous):
        return data.tobytes()
    return np.ascontiguousarray(data).ctypes


def _stretched(data: Data, shape: Shape) -> Data:
    if data.shape == shape:
        return data
    result = np.empty(shape, data.dtype)  # quicker than np.broadcast_to
    result[...] = lifted(data, len(shape))
    return result


class Memory:
    """What one run of a kernel may touch."""

    def __init__(self, tensors: list[Tensor], locate: Callable[[], str]) -> None:
        """`locate` says where the kernel is, for a report."""
        self._tensors, self._locate = dict(enumerate(tensors, 1)), locate
        self._fault = _Fault()
        self._fault_address = ctypes.addressof(self._fault)
        self._call = library().npusimAccessFromKernel
        self.is_checked = simulator.checks_kernels()

    def load(self, lanes: Lanes, kind: Any, mask: Data = None, other: Data = None) -> Data:
        """A lane that is masked gets `other`, or zero."""
        if other is not None and other.ndim:
            loaded = self.load(lanes, kind, mask)
            ndim = max(loaded.ndim, other.ndim, mask.ndim)
            return np.where(lifted(mask, ndim), lifted(loaded, ndim), lifted(other, ndim))
        return self._access(Action.LOAD, lanes, kind, 0, mask, other, None)

    def store(self, lanes: Lanes, values: Data, mask: Data = None) -> None:
        self._access(Action.STORE, lanes, values.dtype.type, 0, mask, values, None)

    def update(self, action: Action, lanes: Lanes, dtype: str, mask: Data, values: Data, expected: Data) -> Data:
        """Lanes that share an address take turns, and each gets the value that it found."""
        if dtype not in _ACL_TYPES:
            raise programs.gap(f"an atomic operation on {dtype} is not simulated")
        return self._access(action, lanes, values.dtype.type, _ACL_TYPES[dtype], mask, values, expected)

    def _access(
        self, action: Action, lanes: Lanes, kind: Any, dtype: int, mask: Data, values: Data, expected: Data
    ) -> Data:
        rows, columns, scale = lanes
        writes = action is not Action.LOAD
        count = running.size if writes else 1
        mask_shape = () if mask is None else mask.shape
        access, dimensions, shape = _layout(
            action, kind, dtype, columns.itemsize, scale, count, rows.shape, columns.shape, mask_shape
        )
        if writes:
            values = _stretched(values, shape)
            expected = None if expected is None else _stretched(expected, shape)
            if running.witness is not None:
                _show_witness(lanes, mask, values, expected)
        results = None if action is Action.STORE else np.empty(shape, kind)
        while outcome := self._call(
            access,
            dimensions,
            _raw(rows),
            _raw(columns),
            None if mask is None else _raw(mask),
            None if values is None else _raw(values),
            None if expected is None else _raw(expected),
            None if results is None else ctypes.byref(ctypes.c_char.from_buffer(results.data)),
            self._fault_address,
        ):
            self._handle(outcome, np.dtype(kind).itemsize, "store" if action is Action.STORE else "load")
        return results[0] if results is not None and shape == (1,) else results

    def _handle(self, outcome: int, itemsize: int, verb: str) -> None:
        """If this returns, the kernel goes on, and may touch what lies beside its tensors as it would on a card."""
        if outcome == _FAILED:
            raise RuntimeError(library().aclGetRecentErrMsg().decode(errors="replace"))
        if outcome == _TOO_MANY:
            raise programs.TooMany
        if outcome == _START_AGAIN:
            raise programs.StartAgain
        if outcome == _OUT_OF_ORDER or running.is_repeat:
            raise programs.NeedsTurn
        programs.expect_turn()
        pointer = self._fault.pointer
        tensor = self._tensors.get(pointer >> TAG_SHIFT)
        if tensor is None:
            what = f"a {verb} at {pointer & ADDRESS_MASK:#x} is in no memory that this device can reach"
            fix = "keep a tensor alive for as long as its data_ptr() is used, and check the offsets."
        else:
            element, elements = (pointer - tensor.pointer) // itemsize, tensor.size // itemsize
            what = f"a {verb} leaves its tensor: it is at element {element} of {tensor.name}, which spans {elements}"
            fix = "give the access a mask, and check the offsets and strides."
        simulator.report_bug("invalid access", what, self._locate(), fix, can_go_on=self._fault.can_go_on)


def _show_witness(lanes: Lanes, mask: Data, values: Data, expected: Data) -> None:
    assert running.witness is not None
    shape, ndim = values.shape, values.ndim
    pointers = lifted(lanes.rows, ndim) + lanes.scale * lifted(lanes.columns, ndim).astype(np.int64)
    chosen = _stretched(np.True_ if mask is None else mask, shape)
    for data in (pointers, values, expected):
        if data is not None:
            running.witness.see(_stretched(data, shape)[chosen])


def present_memory() -> Memory:
    """That of the kernel that is running."""
    memory: Memory | None = running.memory
    assert memory is not None
    return memory
