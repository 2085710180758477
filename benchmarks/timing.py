"""Interleaved timing."""

from __future__ import annotations

import dataclasses
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

Work = Callable[[], object]
ROUNDS = 15


@dataclasses.dataclass(frozen=True)
class Result:
    work: str
    beside: str
    target: float
    ratios: list[float]

    def is_met(self) -> bool:
        return statistics.median(self.ratios) <= self.target

    def row(self) -> str:
        digits = 2 if self.target >= 0.1 else 4
        low, middle, high = (f"{ratio:.{digits}f}" for ratio in statistics.quantiles(self.ratios, n=4))
        verdict = "" if self.is_met() else " (missed)"
        return f"| {self.work} | {self.beside} | {middle}x | {low} to {high} | {self.target}x{verdict} |"


def seconds(work: Work, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return time.perf_counter() - start


def peak_memory() -> int:
    """This process's largest resident set, in bytes. getrusage() would count that of the process that started it."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def ratios(subject: Work, reference: Work, calls: int = 1, rounds: int = ROUNDS) -> list[float]:
    """One ratio for each round, in which both run. A first round warms them up, and is dropped."""
    return [seconds(subject, calls) / seconds(reference, calls) for _ in range(rounds + 1)][1:]


class Server(subprocess.Popen[str]):
    """A module in a process of its own, which answers each request with a line of numbers and is idle in between."""

    def __init__(self, module: str, *flags: str, **variables: str) -> None:
        command = [sys.executable, "-m", "npu_tools", "run", *flags, "-m", module]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | variables)

    def ask(self, request: str = "") -> list[float]:
        assert self.stdin and self.stdout
        print(request, file=self.stdin, flush=True)
        if not (answer := self.stdout.readline()):
            raise RuntimeError(f"{self.args!r} ended")
        return [float(word) for word in answer.split()]
