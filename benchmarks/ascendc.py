"""Ascend C kernels: the time to compile one, and a float32 add. Run as a module, it answers for its process's mode."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import torch

from benchmarks.timing import Result, Server, ratios, seconds
from npu_tools import ascendc

SOURCE = Path(__file__).parent.parent / "test/ascendc/kernels/right.cpp"
ELEMENTS = 4_000_000
BLOCKS = 40


def add_ratios() -> list[float]:
    """Both sides write to an output that exists."""
    kernel = ascendc.load(SOURCE).add_floats[BLOCKS]
    x, y, z = torch.randn(3, ELEMENTS)
    moved = [each.to("npu") for each in (x, y, z)]
    found = ratios(lambda: kernel(*moved, ELEMENTS), lambda: torch.add(x, y, out=z), 3)
    assert moved[2].cpu().equal(z)
    return found


def compile_seconds() -> float:
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, XDG_CACHE_HOME=cache):
        return seconds(lambda: ascendc.load(SOURCE), 1)


def run() -> Iterator[Result]:
    yield Result("Compiling a file of Ascend C kernels", "1 second", 2, [compile_seconds() for _ in range(5)])
    for mode, flags, target in [("", [], 5), (", in checked mode", ["--check"], 20)]:
        with Server("benchmarks.ascendc", "--quiet", *flags, OMP_NUM_THREADS="1") as server:
            yield Result(f"Ascend C add of 4 million floats{mode}", "ATen, one thread", target, server.ask())


if __name__ == "__main__":
    for _ in sys.stdin:
        print(*add_ratios(), flush=True)
