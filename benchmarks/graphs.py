"""Replays of captured graphs."""

from __future__ import annotations

import copy
import runpy
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.timing import Result, ratios
from npu_backend import npu


def run() -> Iterator[Result]:
    mlp = torch.nn.Sequential(*(layer for _ in range(50) for layer in (torch.nn.Linear(32, 32), torch.nn.ReLU())))
    x = torch.randn(4, 32)
    moved, moved_x, graph = copy.deepcopy(mlp).to("npu"), x.to("npu"), npu.NPUGraph()

    def replay() -> torch.Tensor:
        graph.replay()
        return y.cpu()

    with torch.no_grad():
        with npu.graph(graph):
            y = moved(moved_x)
        replays = ratios(replay, lambda: mlp(x), 100)
    yield Result("Replay of a 50-layer MLP of width 32", "CPU eager", 0.6, replays)

    decoder = runpy.run_path(str(Path(__file__).parent.parent / "test/programs/decoder.py"))["Decoder"]()
    captured = copy.deepcopy(decoder).to("npu")
    step = captured.captured_step()
    tokens = ratios(lambda: captured.decode(step), lambda: decoder.decode(decoder.step), 3)
    yield Result("Captured greedy decoding, per token", "CPU eager", 0.8, tokens)
