"""Dry runs of large models, beside the same steps on PyTorch's fake tensors."""

from __future__ import annotations

import json
import runpy
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Result, peak_memory

_ROOT = Path(__file__).parent.parent
_ROUNDS = 3


def _measure(size: str, ranks: int, is_fake: bool) -> None:
    import torch
    import torch.testing._internal.distributed.fake_pg as fake_pg

    example = runpy.run_path(str(_ROOT / "examples/will_it_fit.py"))
    if ranks > 1 and is_fake:
        torch.distributed.init_process_group("fake", store=fake_pg.FakeStore(), rank=0, world_size=ranks)
    elif ranks > 1:
        torch.distributed.init_process_group("hccl")
    device = "cpu" if is_fake else "npu"
    mesh = torch.distributed.init_device_mesh(device, (ranks,)) if ranks > 1 else None
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True) if is_fake else torch.enable_grad():
        model = example["build"](size, device, mesh)
        start = time.perf_counter()
        example["train"](model, device, tokens=2048, steps=2)
    print(json.dumps([time.perf_counter() - start, peak_memory()]))


def _in_a_process(size: str, ranks: int, is_fake: bool) -> list[float]:
    dry = ["-m", "npu_tools", "run", "--dry", "--memory=256G", *([f"--ranks={ranks}"] if ranks > 1 else [])]
    code = f"from benchmarks.dry import _measure; _measure({size!r}, {ranks}, {is_fake})"
    command = [sys.executable, *([] if is_fake else dry), "-c", code]
    return json.loads(subprocess.run(command, cwd=_ROOT, check=True, capture_output=True).stdout)


def run() -> Iterator[Result]:
    for size, ranks, name in [("7B", 1, "Llama-7B"), ("70B", 64, "Llama-70B as a rank of 64")]:
        rounds = [(_in_a_process(size, ranks, False), _in_a_process(size, ranks, True)) for _ in range(_ROUNDS)]
        yield Result(f"Dry run of {name}", "`FakeTensorMode`", 0.5, [dry[0] / fake[0] for dry, fake in rounds])
        yield Result("Its peak host memory", "2 GiB", 1.0, [dry[1] / 2**31 for dry, _ in rounds])
