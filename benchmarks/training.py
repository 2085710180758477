"""Whole training steps."""

from __future__ import annotations

import copy
import runpy
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
import transformers

from benchmarks.timing import Result, Work, ratios

Loss = Callable[[torch.nn.Module, torch.Tensor], torch.Tensor]


def workloads() -> dict[str, tuple[torch.nn.Module, torch.Tensor, Loss]]:
    config = transformers.GPT2Config(n_layer=4, n_embd=256, n_head=4, vocab_size=4096, bos_token_id=0, eos_token_id=0)
    resnet18 = runpy.run_path(str(Path(__file__).parent.parent / "test/programs/models.py"))["resnet18"]
    return {
        "4-layer GPT-2": (
            transformers.GPT2LMHeadModel(config),
            torch.randint(4096, (4, 128)),
            lambda m, x: m(x, labels=x).loss,
        ),
        "ResNet-18": (resnet18(), torch.randn(16, 3, 64, 64), lambda m, x: m(x).float().square().mean()),
    }


def step(model: torch.nn.Module, batch: torch.Tensor, loss: Loss, device: str, half: torch.dtype | None = None) -> Work:
    model, batch = copy.deepcopy(model).to(device).train(), batch.to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def once() -> float:
        optimizer.zero_grad()
        with torch.autocast(device, half, enabled=half is not None):
            value = loss(model, batch)
        value.backward()
        optimizer.step()
        return value.item()

    return once


def run() -> Iterator[Result]:
    for name, workload in workloads().items():
        on_cpu = step(*workload, "cpu")
        yield Result(f"{name}, float32 step", "CPU", 1.2, ratios(step(*workload, "npu"), on_cpu, 2))
        halved = step(*workload, "npu", torch.float16)
        yield Result(f"{name}, float16 autocast step", "CPU float32", 1.6, ratios(halved, on_cpu, 2))
