"""The work whose instructions are counted. `benchmarks.instructions` runs this under callgrind."""

from __future__ import annotations

import torch

import npu_backend  # noqa: F401
from benchmarks import callgrind, small
from benchmarks.timing import Work

if __name__ == "__main__":
    torch.manual_seed(0)
    work: dict[str, Work] = {}
    for device in ("npu", "cpu"):
        ops = {"small_add": small.add(device)} | small.ops(device)
        work |= {f"{name}.{device}": op for name, op in ops.items()}
    callgrind.count_each(work)
