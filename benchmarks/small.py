"""Ten small ops. As a program, it times them under whichever client runs it, once for each line of its input."""

from __future__ import annotations

import sys

import torch

from benchmarks.timing import Work, seconds

CALLS = 1000


def add(device: str) -> Work:
    tiny = torch.randn(16).to(device)
    return lambda: torch.add(tiny, tiny)


def ops(device: str) -> dict[str, Work]:
    a, b = (torch.randn(4, 4).to(device) for _ in range(2))
    rows = torch.tensor([2, 0]).to(device)
    return {
        "add": lambda: torch.add(a, b),
        "mul": lambda: torch.mul(a, 2.0),
        "tanh": lambda: torch.tanh(a),
        "sum": lambda: torch.sum(a, 1),
        "argmax": lambda: torch.argmax(a, 1),
        "matmul": lambda: torch.matmul(a, b),
        "softmax": lambda: torch.softmax(a, 1),
        "index": lambda: a[rows],
        "cat": lambda: torch.cat((a, b)),
        "cast": lambda: a.to(torch.float16),
    }


def time_each(work: dict[str, Work], finish: Work = lambda: None) -> list[float]:
    return [seconds(op, CALLS) + seconds(finish, 1) for op in work.values()]


if __name__ == "__main__":
    on_npu = ops("npu")
    for _ in sys.stdin:
        print(*time_each(on_npu, torch.accelerator.synchronize), flush=True)
