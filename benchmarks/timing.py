"""Interleaved timing."""

from __future__ import annotations

import dataclasses
import statistics
import time
from collections.abc import Callable

Work = Callable[[], object]


@dataclasses.dataclass(frozen=True)
class Result:
    work: str
    beside: str
    target: float
    ratios: list[float]

    def row(self) -> str:
        low, middle, high = statistics.quantiles(self.ratios, n=4)
        verdict = "" if middle <= self.target else " (missed)"
        return f"| {self.work} | {self.beside} | {middle:.2f}x | {low:.2f} to {high:.2f} | {self.target}x{verdict} |"


def seconds(work: Work, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return time.perf_counter() - start


def ratios(subject: Work, reference: Work, calls: int = 1, rounds: int = 9) -> list[float]:
    """One ratio for each round, in which both run. A first round warms them up, and is dropped."""
    return [seconds(subject, calls) / seconds(reference, calls) for _ in range(rounds + 1)][1:]
