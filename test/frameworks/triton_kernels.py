"""Kernels, a fixture and modes that the tests of Triton share."""

import pytest
import torch
import torch.distributed as dist
import triton
import triton.language as tl
from helpers import OURS_FIRST, runs_under

from npu_tools import sim

checked = runs_under("--check --chip 910B", clients=OURS_FIRST, strict=False)
unchecked = runs_under(slow=True, strict=False)


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    tl.store(out + offsets, tl.load(x + offsets, inside) + tl.load(y + offsets, inside), inside)


@triton.jit
def copy(source, target, start, step, BLOCK: tl.constexpr):
    offsets = start + (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)) * step
    values = tl.load(source + offsets)
    tl.store(target + offsets, values)


def ready(*shape):
    tensor = torch.ones(*shape, device="npu")
    torch.npu.synchronize()
    return tensor


@pytest.fixture(scope="module")
def hold():
    """Gives a function that keeps the current stream busy for a while."""
    dist.init_process_group("hccl", store=dist.HashStore(), rank=0, world_size=1)

    def hold(tensor):
        with sim.delay_collective(0.3):
            dist.all_reduce(tensor)
            torch.npu.current_stream().npu_stream  # noqa: B018  (empties torch_npu's own queue)

    yield hold
    dist.destroy_process_group()
