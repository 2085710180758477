"""Holds a kernel's footprint to the chip's limits."""

from __future__ import annotations

import functools
from typing import Any

from triton.runtime.errors import OutOfResources

from npu_tools._simulator import chips
from npu_tools._triton import simulator
from npu_tools._triton.autotune import Trial
from npu_tools._triton.footprint import Demand, Footprint


class BufferOverflow(OutOfResources):
    """The autotuner passes over a configuration that raises this."""

    def __str__(self) -> str:
        return self.name


@functools.cache
def _capacity() -> int | None:
    return chips.present().buffer_bytes


def _blocks(demand: Demand) -> str:
    return "; ".join(map(str, demand.largest))


class Judge:
    """For one run of a kernel, whose footprint may grow as it runs. Each finding is made once."""

    def __init__(self, kernel: str, footprint: Footprint, options: dict[str, Any], trial: Trial | None) -> None:
        self._kernel, self._footprint, self._trial = kernel, footprint, trial
        self._is_multibuffered = bool(options.get("multibuffer", True)) and not footprint.has_products
        self._vector_tiles = options.get("tile_mix_vector_loop") or 1  # into which the compiler is asked to cut blocks
        self._found: set[str] = set()

    def __call__(self) -> None:
        footprint, capacity = self._footprint, _capacity()
        for dtype, line in footprint.rare_dtypes.items():
            if self._is_new(dtype):
                self._judge_dtype(dtype, line)
        if capacity is None:
            return
        likely = footprint.likely if self._is_multibuffered else footprint.likely_if_single
        certain = footprint.certain
        if certain.size <= capacity and likely.size <= capacity:
            return
        if footprint.has_products:  # see Note [Blocks that are live together]
            certain = max(certain.shared(2), footprint.combined).shared(self._vector_tiles)
            likely = likely.shared(2 * self._vector_tiles)
        if certain.size > capacity:
            if self._is_new("certain"):
                self._refuse_overflow(certain, capacity)
        elif likely.size > capacity and self._is_new("likely"):
            self._warn_of_overflow(likely, capacity)

    def _is_new(self, finding: str) -> bool:
        is_new = finding not in self._found
        self._found.add(finding)
        return is_new

    def _judge_dtype(self, dtype: str, line: str) -> None:
        simulator.judge(dtype=dtype, passed=f"the Triton kernel {self._kernel} has {dtype} at {line}")

    def _refuse_overflow(self, demand: Demand, capacity: int) -> None:
        passed = (
            f"the Triton kernel {self._kernel} needs at least {demand.size} bytes at once, in a buffer of {capacity} "
            f"(its largest blocks: {_blocks(demand)})"
        )
        # On a card the autotuner passes over such a configuration, so the program meets no refusal.
        if self._trial is not None:
            raise BufferOverflow(demand.size, capacity, passed)
        try:
            simulator.judge(live_bytes=demand.size, buffer_bytes=capacity, passed=passed)
        except simulator.Failure as error:
            raise BufferOverflow(demand.size, capacity, str(error)) from None

    def _warn_of_overflow(self, demand: Demand, capacity: int) -> None:
        if self._trial is not None:
            self._trial.may_overflow = True
            return
        simulator.report_bug(
            "likely overflow",
            f"a card's compiler may need {demand.size} bytes of an on-chip buffer of {capacity} (ub overflow)",
            f"in the Triton kernel {self._kernel}, whose largest blocks are {_blocks(demand)}",
            "use smaller blocks" + (", or launch with multibuffer=False." if self._is_multibuffered else "."),
            is_error=False,
        )
