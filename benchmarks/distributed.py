"""Collectives and DDP on two ranks, beside Gloo on CPU tensors."""

from __future__ import annotations

import copy
import os
import tempfile
from collections.abc import Iterator
from multiprocessing.queues import SimpleQueue

import torch
import torch.distributed as dist

import npu_backend  # noqa: F401
from benchmarks.timing import Result, Work, ratios


def _all_reduce(device: str) -> Work:
    values = torch.zeros(16 << 20, device=device)

    def once() -> float:
        dist.all_reduce(values)
        return values[0].item()

    return once


def _ddp_step(layers: torch.nn.Module, device: str) -> Work:
    model = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(layers).to(device))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    batch = torch.randn(128, 1024, device=device)

    def once() -> float:
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        return loss.item()

    return once


def _rank(rank: int, store: str, results: SimpleQueue[list[Result]]) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    torch.accelerator.set_device_index(rank)
    dist.init_process_group("cpu:gloo,npu:hccl", f"file://{store}", rank=rank, world_size=2)
    layers = torch.nn.Sequential(*(layer for _ in range(4) for layer in (torch.nn.Linear(1024, 1024), torch.nn.GELU())))
    measured = [
        Result("64 MB all-reduce", "Gloo on CPU", 1.2, ratios(_all_reduce("npu"), _all_reduce("cpu"), 3)),
        Result("DDP step", "Gloo on CPU", 1.2, ratios(_ddp_step(layers, "npu"), _ddp_step(layers, "cpu"), 4)),
    ]
    if rank == 0:
        results.put(measured)
    dist.destroy_process_group()


def run() -> Iterator[Result]:
    results = torch.multiprocessing.get_context("spawn").SimpleQueue()
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.spawn(_rank, (os.path.join(scratch, "store"), results), nprocs=2)
    yield from results.get()
