"""Kernels that several files use."""

import torch
import triton
import triton.language as tl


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
