"""What a kernel asks of a card's compiler: room in the on-chip buffer, and dtypes.

Note [Blocks that are live together]
The compiler gives every block a place in a vector core's buffer for as long as it is live, and never tiles one. So each
path through a kernel is traced once, and two sums are taken at each step.

The certain sum is the least that a compiler could do with. It has only data: what was loaded, or computed from that.
Offsets and masks are free, even if they come from loaded indices, and so are constants, views and results that nothing
uses. A result takes the place of an operand that dies. A load is made as late as can be. What goes from memory to
tl.dot, or from there to memory or to another tl.dot, stays in the cube's own buffers.

The likely sum adds what the compiler does by default: it loads where the kernel says, and in a loop it keeps two of
each block that is loaded or stored. It gives that up when asked, and newer versions do when there is no room.

A kernel with tl.dot has two vector cores for each program, which may each take half of every block. Kernels that run on
cards rely on that, so both sums are halved, and only the cube's blocks are kept twice. But cards have refused such a
kernel when one step combines blocks that do not fit together, so that counts as certain too.
"""

from __future__ import annotations

import dataclasses
import enum
import math
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from npu_tools._triton.block import Block
from npu_tools._triton.programs import present_line, running

_LONGEST_TRACE = 20_000  # steps. After so many the sums are taken, and the trace goes on afresh
_SMALLEST_PLACED = 1024  # bytes. Finding a block's line takes longer than most steps
_RARE_DTYPES = {"fp64": "float64", **dict.fromkeys(["fp8e4nv", "fp8e4b8", "fp8e4b15", "fp8e5", "fp8e5b16"], "float8")}
_ADDS_IN_THE_CUBE = ("cast", "__add__", "__radd__")


class _Origin(enum.Enum):
    MEMORY = enum.auto()
    CUBE = enum.auto()
    VECTOR = enum.auto()


@dataclasses.dataclass(eq=False, slots=True)
class Buffer:
    size: int
    dtype: str
    shape: tuple[int, ...]
    line: str
    origin: _Origin
    made_at: int  # a step
    is_streamed: bool  # it is loaded or stored in a loop
    first_use: int = -1  # by a vector core
    last_use: int = -1
    is_needed: bool = False

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}" + (f" from {self.line}" if self.line else "")


@dataclasses.dataclass(frozen=True, order=True)
class Demand:
    size: int = 0
    largest: tuple[Buffer, ...] = dataclasses.field(default=(), compare=False)

    def shared(self, parts: int) -> Demand:
        return Demand(self.size // parts, self.largest)


@dataclasses.dataclass
class Footprint:
    """Of a kernel with given constants and dtypes, on the paths that it has taken so far."""

    has_products: bool = False
    is_measured: bool = False
    paths: set[object] = dataclasses.field(default_factory=set)
    widest: int = 1  # the most lanes in a block
    certain: Demand = Demand()
    combined: Demand = Demand()  # the operands of a step that has several large ones
    likely: Demand = Demand()
    likely_if_single: Demand = Demand()  # with multibuffer=False
    rare_dtypes: dict[str, str] = dataclasses.field(default_factory=dict)  # each with a line that uses it


def _blocks_in(values: Iterable[Any]) -> Iterator[Block]:
    for value in values:
        if isinstance(value, Block):
            yield value
        elif isinstance(value, list | tuple):
            yield from _blocks_in(value)


def _owner(value: Block) -> np.ndarray | None:
    """The array of which a block of numbers is a view."""
    if value.dtype.is_ptr() or getattr(value.data, "ndim", 0) < 2:
        return None
    return value.data.base if isinstance(value.data.base, np.ndarray) else value.data


def _peak(intervals: list[tuple[int, int, int, Buffer]]) -> Demand:
    """Each interval is a start, an end, and the bytes that a buffer takes from the one to the other."""
    if not intervals:
        return Demand()
    starts, ends, sizes = np.array([interval[:3] for interval in intervals]).T
    changes = np.bincount(np.concatenate([starts, ends + 1]), np.concatenate([sizes, -sizes]))
    moment = int(changes.cumsum().argmax())
    live = sorted((each for each in intervals if each[0] <= moment <= each[1]), key=lambda each: -each[2])
    return Demand(sum(each[2] for each in live), tuple(each[3] for each in live[:3]))


def _combined(operands: list[Buffer]) -> Demand:
    ordered = sorted(dict.fromkeys(operands), key=lambda buffer: -buffer.size)
    if len(ordered) < 2 or 4 * ordered[1].size < ordered[0].size:
        return Demand()
    return Demand(sum(buffer.size for buffer in ordered), tuple(ordered[:3]))


class Trace:
    """One group's way through a kernel."""

    def __init__(self, footprint: Footprint, expect_room: Callable[[], None]) -> None:
        self._footprint, self._expect_room = footprint, expect_room
        self.paths: set[object] = set()
        self._buffers: dict[int, tuple[weakref.ref[np.ndarray], Buffer]] = {}
        # Each has its operands, those of them that a vector core reads, and its results. One with none has an effect.
        self._steps: list[tuple[list[Buffer], list[Buffer], list[Buffer]]] = []

    def record(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Takes a step of the kernel."""
        running.recorder = None
        try:
            result = function(*args, **kwargs)
        finally:
            running.recorder = self
        operands, results = list(_blocks_in((*args, *kwargs.values()))), list(_blocks_in((result,)))
        self._note_types(name, operands, results)
        self._note_step(name, [buffer for operand in operands if (buffer := self._buffer_of(operand))], results)
        return result

    def finish(self) -> None:
        self._add_up()
        self._footprint.paths |= self.paths
        self._footprint.is_measured = True

    def _buffer_of(self, value: Block) -> Buffer | None:
        owner = _owner(value)
        known = self._buffers.get(id(owner))
        return known[1] if known is not None and known[0]() is owner else None

    def _note_types(self, name: str, operands: list[Block], results: list[Block]) -> None:
        footprint = self._footprint
        for result in results:
            if (lanes := math.prod(result.sizes)) > footprint.widest:
                footprint.widest = lanes
                self._expect_room()
        # The front end makes scalars of float64 by itself, and a pointer may be passed and never used.
        dtypes = [result.dtype for result in results if result.sizes]
        if name.startswith(("load", "store", "atomic_")):
            dtypes += [operand.dtype.element_ty.scalar for operand in operands[:1] if operand.dtype.is_ptr()]
        for dtype in dtypes:
            if dtype.name in _RARE_DTYPES and _RARE_DTYPES[dtype.name] not in footprint.rare_dtypes:
                footprint.rare_dtypes[_RARE_DTYPES[dtype.name]] = present_line()

    def _note_step(self, name: str, operands: list[Buffer], results: list[Block]) -> None:
        if any(result.dtype.is_ptr() for result in results):
            return
        loads, writes = name in ("load", "index_select_simd"), name.startswith(("store", "atomic_"))
        if loads or writes:
            operands = [operand for operand in operands if operand.dtype != "int1"]
        origin, read = _Origin.VECTOR, operands
        if loads:
            origin = _Origin.MEMORY
        elif name.startswith("dot"):
            origin, read = _Origin.CUBE, []
            self._footprint.has_products = True
        elif not operands:
            return
        elif writes:
            read = [operand for operand in operands if operand.origin is not _Origin.CUBE]
            for operand in read:
                operand.is_streamed |= running.loop_depth > 0
        elif name in _ADDS_IN_THE_CUBE and all(operand.origin is _Origin.CUBE for operand in operands):
            origin, read = _Origin.CUBE, []
        fresh = [result for result in results if self._buffer_of(result) is None]
        if results and not fresh:
            return
        made = [] if writes else [buffer for result in fresh if (buffer := self._add_buffer(result, origin))]
        self._steps.append((operands, read, made))
        if len(self._steps) == _LONGEST_TRACE:
            self._add_up()

    def _add_buffer(self, value: Block, origin: _Origin) -> Buffer | None:
        owner = _owner(value)
        if owner is None:
            return None
        lanes = min(math.prod(value.sizes), max(1, owner.size // len(value.data)))
        size = lanes * value.dtype.primitive_bitwidth // 8
        line = present_line() if size >= _SMALLEST_PLACED else ""
        is_streamed = origin is _Origin.MEMORY and running.loop_depth > 0
        buffer = Buffer(size, value.dtype.name, value.sizes, line, origin, len(self._steps), is_streamed)
        self._buffers[id(owner)] = weakref.ref(owner), buffer
        return buffer

    def _add_up(self) -> None:
        for step in reversed(range(len(self._steps))):
            operands, read, made = self._steps[step]
            if made and not any(buffer.is_needed for buffer in made):
                continue
            for buffer in operands:
                buffer.is_needed = True
            for buffer in read:
                buffer.first_use, buffer.last_use = step, max(step, buffer.last_use)
            if len(read) > 1:
                self._footprint.combined = max(self._footprint.combined, _combined(read))
        # A step reads its operands at an even time, and has its results at the odd one after.
        certain, single, double = [], [], []
        for buffer in (buffer for _, _, made in self._steps for buffer in made if buffer.is_needed):
            made_at = 2 * buffer.made_at + 1
            if buffer.origin is not _Origin.VECTOR and buffer.last_use < 0:
                continue
            start = made_at if buffer.origin is _Origin.VECTOR else 2 * buffer.first_use
            end = max(made_at, 2 * buffer.last_use)
            certain.append((start, end, buffer.size, buffer))
            single.append((made_at, end, buffer.size, buffer))
            double.append((made_at, end, buffer.size * (2 if buffer.is_streamed else 1), buffer))
        footprint = self._footprint
        footprint.certain = max(footprint.certain, _peak(certain))
        footprint.likely_if_single = max(footprint.likely_if_single, _peak(single))
        footprint.likely = max(footprint.likely, _peak(double))
        self._steps.clear()
        self._buffers.clear()
