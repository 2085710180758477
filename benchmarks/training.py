"""Whole training steps."""

from __future__ import annotations

import copy
import runpy
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

from benchmarks.timing import ROUNDS, Result, Server, Work, peak_memory, ratios, seconds

Loss = Callable[[torch.nn.Module, torch.Tensor], torch.Tensor]

transformers.logging.set_verbosity_error()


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


def _decoding(device: str) -> Work:
    torch.manual_seed(0)
    model, batch, _ = workloads()["4-layer GPT-2"]
    decoder: Any = model.to(device).eval()
    prompt = batch[:1, :8].to(device)
    return lambda: decoder.generate(prompt, min_new_tokens=32, max_new_tokens=32, do_sample=False, pad_token_id=0).cpu()


def _encoder_step() -> Result:
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, 0.0, "gelu", batch_first=True)
    model, batch = torch.nn.TransformerEncoder(layer, 4, enable_nested_tensor=False), torch.randn(8, 128, 256)
    on_npu, on_cpu = (step(model, batch, lambda m, x: m(x).square().mean(), device) for device in ("npu", "cpu"))
    return Result("4-layer `TransformerEncoder`, float32 step", "CPU", 1.0, ratios(on_npu, on_cpu, 2))


def _peak_memory(device: str) -> float:
    with Server("benchmarks.training") as fresh:
        return [fresh.ask(device) for _ in range(4)][-1][1]


def run() -> Iterator[Result]:
    for name, workload in workloads().items():
        on_cpu = step(*workload, "cpu")
        yield Result(f"{name}, float32 step", "CPU", 1.0, ratios(step(*workload, "npu"), on_cpu, 2))
        for half in ("float16", "bfloat16"):
            halved = step(*workload, "npu", getattr(torch, half))
            yield Result(f"{name}, {half} autocast step", "CPU float32", 1.3, ratios(halved, on_cpu, 2))
    yield _encoder_step()
    yield Result("Greedy decoding, per token", "CPU", 1.1, ratios(_decoding("npu"), _decoding("cpu")))
    yield Result(
        "Peak host memory in training", "CPU", 1.3, [_peak_memory("npu") / _peak_memory("cpu") for _ in range(3)]
    )
    for flag, target in (("--check", 2.0), ("--check-nan", 1.5)):
        with Server("benchmarks.training", flag) as checked, Server("benchmarks.training") as unchecked:
            rounds = [checked.ask("npu")[0] / unchecked.ask("npu")[0] for _ in range(ROUNDS + 1)]
        yield Result(f"A step of both models with `{flag}`", "without", target, rounds[1:])


if __name__ == "__main__":
    # Each request names the device. The answer is the time of a step of each model, and the peak resident memory.
    steps: list[Work] = []
    for request in sys.stdin:
        steps = steps or [step(*workload, request.strip()) for workload in workloads().values()]
        elapsed = sum(seconds(once, 1) for once in steps)
        print(elapsed, peak_memory(), flush=True)
