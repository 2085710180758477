"""Single operators, and start-up."""

from __future__ import annotations

import functools
import statistics
import subprocess
import sys
from collections.abc import Iterator

import torch

from benchmarks import small
from benchmarks.timing import ROUNDS, Result, Server, ratios, seconds


def _geometric_ratio(subject: list[float], reference: list[float]) -> float:
    return statistics.geometric_mean(a / b for a, b in zip(subject, reference, strict=True))


def _ten_small_ops() -> Iterator[Result]:
    on_npu, on_cpu = small.ops("npu"), small.ops("cpu")
    rounds = [_geometric_ratio(small.time_each(on_npu), small.time_each(on_cpu)) for _ in range(ROUNDS + 1)]
    yield Result("Ten small ops", "CPU", 1.25, rounds[1:])

    # The other process may be on a core of another speed, so this comparison takes more rounds.
    by_mode = []
    for mode in "012":
        with Server("benchmarks.small", "--client", "torch_npu", TASK_QUEUE_ENABLE=mode) as theirs:
            by_mode.append([_geometric_ratio(small.time_each(on_npu), theirs.ask()) for _ in range(5 * ROUNDS)][1:])
    yield Result("The same ten", "torch_npu, in its fastest mode", 0.55, max(by_mode, key=statistics.median))


def _with_live_tensors(count: int) -> float:
    # Every other one is freed, which leaves the allocator as many holes.
    live = [torch.empty(16 + 128 * (i % 5), device="npu") for i in range(2 * count)][::2]
    elapsed = seconds(functools.partial(torch.add, live[0].zero_(), live[0]), 20000)
    del live
    torch.accelerator.empty_cache()
    return elapsed


def _small_add() -> list[float]:
    return ratios(small.add("npu"), small.add("cpu"), 20000, rounds=5)


def _small_add_in_a_fresh_process() -> list[float]:
    with Server("benchmarks.operators") as fresh:
        return fresh.ask()


def run() -> Iterator[Result]:
    # This ratio is steady within a process, and differs by up to 0.1 between them.
    small_adds = [ratio for _ in range(9) for ratio in _small_add_in_a_fresh_process()]
    yield Result("16-element `add`", "CPU", 1.15, small_adds)
    yield from _ten_small_ops()
    big = torch.randn(16 << 20)
    b = big.to("npu")
    yield Result("16M-element `add`", "CPU", 0.5, ratios(lambda: torch.add(b, b), lambda: torch.add(big, big), 3))
    yield Result("16M-element `add_`", "CPU", 1.05, ratios(lambda: b.add_(b), lambda: big.add_(big), 5))
    crowded = [_with_live_tensors(100_000) / _with_live_tensors(100) for _ in range(7)]
    yield Result("`add` with 100,000 live tensors", "with 100", 1.2, crowded)

    code = "from time import perf_counter as t\na = t(); import torch; b = t()\n"
    code += "import npu_backend; print((t() - a) / (b - a))"
    starts = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5)]
    yield Result("`import torch, npu_backend`", "`import torch`", 1.1, starts)


if __name__ == "__main__":
    for _ in sys.stdin:
        print(*_small_add(), flush=True)
