"""The work whose instructions are counted. `benchmarks.instructions` runs this under callgrind."""

from __future__ import annotations

import torch

import npu_backend  # noqa: F401
from benchmarks import callgrind, small
from benchmarks.timing import Work

if __name__ == "__main__":
    torch.manual_seed(0)
    work: dict[str, Work] = {}
    # The CPU goes first, so that no change to the backend alters the heap that it finds.
    for device in ("cpu", "npu"):
        ops = {"small_add": small.add(device)} | small.ops(device)
        work |= {f"{name}.{device}": op for name, op in ops.items()}
    callgrind.count_each(work)
