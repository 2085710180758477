"""Single operators, and start-up."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator

import torch

from benchmarks.timing import Result, ratios


def run() -> Iterator[Result]:
    small, big = torch.randn(16), torch.randn(16 << 20)
    a, b = small.to("npu"), big.to("npu")
    yield Result(
        "16-element `add`", "CPU", 1.8, ratios(lambda: torch.add(a, a), lambda: torch.add(small, small), 20000)
    )
    yield Result("16M-element `add_`", "CPU", 1.1, ratios(lambda: b.add_(b), lambda: big.add_(big), 5, rounds=15))

    code = "from time import perf_counter as t\na = t(); import torch; b = t()\n"
    code += "import npu_backend; print((t() - a) / (b - a))"
    starts = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5)]
    yield Result("`import torch, npu_backend`", "`import torch`", 1.1, starts)
