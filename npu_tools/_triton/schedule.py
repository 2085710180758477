"""Runs a launch's programs in batches, with the results of running them one after another.

Note [A batch is an attempt]
A batch is a stretch of the grid. It starts as one group, whose programs take each step together. Where they would go
different ways, the group's stores are undone, and each part starts again as a group of its own. Anything else that goes
wrong undoes the whole batch: an access out of order (see Note [Programs run together]), a bug, a print or an exception.
Its programs then run one at a time, so that each finding has its own program and comes after the same stores.

The group with the earliest program always runs next. That program can have seen no wrong value without the batch being
undone, and the others keep in step with it, so an attempt cannot hang where the launch would not.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from npu_tools._triton import padding, programs, simulator
from npu_tools._triton.footprint import Footprint, Trace
from npu_tools._triton.programs import running

# The lanes of a group's widest block. Fewer cost more of Python's time, and more fall out of the processor's cache.
LANES = 1 << 17
_MOST_LANES = 8 * LANES
MOST_PROGRAMS = 4096
_MOST_MEASURED = 64  # programs in a group whose blocks may be of any size
_MOST_SPLITS = 6  # each wastes what the group had done

# Its earliest place in the batch, all of its places, how often it has been split, and whether it is to be traced.
_Group = tuple[int, np.ndarray, int, bool]


class Schedule:
    def __init__(
        self,
        program: Callable[[], object],
        grid: tuple[int, ...],
        footprint: Footprint,
        judge: Callable[[], None],
        locate: Callable[[BaseException], str],
    ) -> None:
        """`judge` applies the chip's limits to the footprint, and `locate` says where an exception was raised."""
        self._program, self._grid, self._footprint = program, grid, footprint
        self._judge, self._locate = judge, locate
        self._most = MOST_PROGRAMS

    def run(self) -> None:
        running.known_paths, running.start_trace = self._footprint.paths, self._start_trace
        first, total = 0, math.prod(self._grid)
        while first < total:
            count = min(total - first, self._most, max(1, LANES // self._footprint.widest))
            if not self._footprint.is_measured:
                count = min(count, _MOST_MEASURED)
            try:
                is_done = count > 1 and self._attempt(first, count)
            except programs.StartAgain:
                continue
            except programs.TooMany:
                self._most = max(1, count // 4)
                continue
            if is_done:
                self._keep()
            else:
                for number in range(first, first + count):
                    self._run_in_turn(number)
            first += count

    def _keep(self) -> None:
        """A card refuses a kernel before it runs, so a refused one leaves nothing of the batch that showed it."""
        try:
            self._judge()
        except Exception:
            simulator.undo_batch()
            raise
        simulator.keep_batch()

    def _attempt(self, first: int, count: int) -> bool:
        waiting: list[_Group] = [(0, np.arange(count, dtype=np.uint16), 0, not self._footprint.is_measured)]
        try:
            while waiting:
                for part in self._run_together(first, *heapq.heappop(waiting)[1:]):
                    heapq.heappush(waiting, part)
        except Exception as error:
            simulator.undo_batch()
            if isinstance(error, programs.StartAgain | programs.TooMany):
                raise
            return False
        return True

    def _run_together(self, first: int, places: np.ndarray, splits: int, is_traced: bool) -> list[_Group]:
        """Gives the groups that have to run in its place, if it could not end."""
        running.is_in_turn, running.size = False, len(places)
        self._expect_room()
        running.ids = self._ids(first + int(places[0])) if len(places) == 1 else self._ids_of(first, places)
        try:
            self._run(places.tobytes(), is_traced)
            return []
        except programs.NewPath:
            parts = [(places[:_MOST_MEASURED], True), (places[_MOST_MEASURED:], False)]
        except programs.Diverges as divergence:
            keys = divergence.args[0] if splits < _MOST_SPLITS else places
            order = np.argsort(keys, kind="stable")
            edges = np.flatnonzero(keys[order[1:]] != keys[order[:-1]]) + 1
            parts = [(part, False) for part in np.split(places[order], edges)]
            splits += 1
        simulator.undo_group()
        return [
            (int(part[0]), part, splits, is_new or (is_traced and part[0] == places[0]))
            for part, is_new in parts
            if len(part)
        ]

    def _run_in_turn(self, number: int) -> None:
        running.is_in_turn, running.size, running.ids = True, 1, self._ids(number)
        self._run(b"", not self._footprint.is_measured)
        self._keep()

    def _ids(self, number: int) -> tuple[Any, ...]:
        rest, x = divmod(number, self._grid[0])
        z, y = divmod(rest, self._grid[1])
        return np.int32(x), np.int32(y), np.int32(z)

    def _ids_of(self, first: int, places: np.ndarray) -> tuple[Any, ...]:
        rest, x = np.divmod(places.astype(np.int64) + first, self._grid[0])
        z, y = np.divmod(rest, self._grid[1])
        return tuple(
            np.int32(ids[0]) if size == 1 or (ids == ids[0]).all() else ids.astype(np.int32)
            for ids, size in zip((x, y, z), self._grid, strict=True)
        )

    def _expect_room(self) -> None:
        if running.size > 1 and running.size * self._footprint.widest > _MOST_LANES:
            raise programs.StartAgain

    def _start_trace(self) -> None:
        running.trace = running.recorder = Trace(self._footprint, self._expect_room)

    def _run(self, order: bytes, is_traced: bool) -> None:
        running.trace = running.recorder = running.witness = None
        running.is_repeat = False
        if is_traced:
            self._start_trace()
        self._call(order)
        if running.trace is not None:
            running.trace.finish()
            running.trace = running.recorder = None
        if running.witness is not None:
            self._try_other_padding(order, running.witness)

    def _call(self, order: bytes) -> None:
        running.loop_depth = 0
        simulator.begin_programs(order)
        self._program()

    def _try_other_padding(self, order: bytes, with_zeros: padding.Witness) -> None:
        """See Note [Padding is tried with other values]."""
        if not simulator.undo_group():
            return
        running.is_repeat, use = True, None
        for filler in padding.FILLERS:
            running.witness = padding.Witness(filler, with_zeros)
            try:
                self._call(order)
            except Exception as error:
                if not running.is_in_turn:
                    raise
                use = use or self._locate(error)
            simulator.undo_group()
        running.witness = None
        self._call(order)
        if use is not None:
            simulator.report_bug(
                "uninitialized",
                "a kernel uses lanes that a load with care_padding=False left unwritten",
                f"{use}, after the load at {with_zeros.load_line}",
                "give the load `other`, or mask those lanes with tl.where before they are used.",
            )
