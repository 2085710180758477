"""Triton kernels, beside Triton's own interpreter on CPU tensors. Each side has a process, and gives processor time."""

from __future__ import annotations

import os
import statistics
import sys
import time
from collections.abc import Iterator

import torch
import triton
import triton.language as tl

from benchmarks.timing import Result, Server, Work

_ROUNDS = 5
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@triton.jit
def _scaled_sum(x: tl.tensor, y: tl.tensor, out: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr) -> None:
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < count
    tl.store(out + offsets, 2 * tl.load(x + offsets, mask=inside) + tl.load(y + offsets, mask=inside), mask=inside)


@triton.jit
def _layer_norm(x: tl.tensor, weight: tl.tensor, out: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    start, columns = tl.program_id(0) * width, tl.arange(0, BLOCK)
    inside = columns < width
    row = tl.load(x + start + columns, mask=inside, other=0.0)
    centred = tl.where(inside, row - tl.sum(row, 0) / width, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred, 0) / width + 1e-5)
    tl.store(out + start + columns, centred * scale * tl.load(weight + columns, mask=inside), mask=inside)


@triton.jit
def _product(a: tl.tensor, b: tl.tensor, out: tl.tensor, SIZE: tl.constexpr, TILE: tl.constexpr) -> None:
    steps = tl.arange(0, TILE)
    rows, columns = tl.program_id(0) * TILE + steps, tl.program_id(1) * TILE + steps
    left, right = a + rows[:, None] * SIZE + steps[None, :], b + steps[:, None] * SIZE + columns[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for _ in range(0, SIZE, TILE):
        total += tl.dot(tl.load(left), tl.load(right))
        left += TILE
        right += TILE * SIZE
    tl.store(out + rows[:, None] * SIZE + columns[None, :], total)


@triton.jit
def _recurrence(q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, STEPS: tl.constexpr, D: tl.constexpr) -> None:
    """Linear attention, a token at a time."""
    offsets = tl.program_id(0) * STEPS * D + tl.arange(0, D)
    state = tl.zeros((D, D), tl.float32)
    for _ in range(STEPS):
        state = 0.9 * state + tl.load(k + offsets)[:, None] * tl.load(v + offsets)[None, :]
        tl.store(out + offsets, tl.sum(state * tl.load(q + offsets)[:, None], 0))
        offsets += D


def _launches(device: str) -> list[tuple[Work, torch.Tensor]]:
    """Each with its result."""
    torch.manual_seed(0)
    x, y, z = torch.randn(3, 512 * 1024).to(device)
    outs = torch.zeros(4, 512 * 1024).to(device)
    launches: list[Work] = [
        lambda: _scaled_sum[(512,)](x, y, outs[0], x.numel() - 100, 1024),
        lambda: _layer_norm[(256,)](x, y, outs[1], 768, 1024),
        lambda: _product[(8, 8)](x, y, outs[2], 256, 32),
        lambda: _recurrence[(32,)](x, y, z, outs[3], 32, 32),
    ]
    return list(zip(launches, outs, strict=True))


def _serve() -> None:
    """Answers with the time of each kernel, and then the size of each result."""
    is_upstream = "TRITON_INTERPRET" in os.environ
    launches, calls = _launches("cpu" if is_upstream else "npu"), 1 if is_upstream else 10
    for _ in sys.stdin:
        times = []
        for launch, _ in launches:
            start = time.process_time()
            for _ in range(calls):
                launch()
            times.append((time.process_time() - start) / calls)
        print(*times, *(float(out.cpu().norm()) for _, out in launches), flush=True)


def _ratio(ours: list[float], upstream: list[float]) -> float:
    count = len(ours) // 2
    torch.testing.assert_close(ours[count:], upstream[count:], rtol=1e-4, atol=0)
    return statistics.geometric_mean(a / b for a, b in zip(ours[:count], upstream[:count], strict=True))


def run() -> Iterator[Result]:
    with (
        Server(__name__, "--quiet", TRITON_INTERPRET="1", **_ONE_THREAD) as upstream,
        Server(__name__, "--quiet", **_ONE_THREAD) as plain,
        Server(__name__, "--quiet", "--check", **_ONE_THREAD) as checked,
    ):
        rounds = [(upstream.ask(), plain.ask(), checked.ask()) for _ in range(_ROUNDS + 1)][1:]
    beside = "`TRITON_INTERPRET=1`"
    yield Result("Four Triton kernels", beside, 0.01, [_ratio(ours, theirs) for theirs, ours, _ in rounds])
    yield Result("The same with `--check`", beside, 0.03, [_ratio(ours, theirs) for theirs, _, ours in rounds])


if __name__ == "__main__":
    _serve()
