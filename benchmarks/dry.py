"""Dry runs of large models, beside the same steps on PyTorch's fake tensors."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.timing import Result, peak_memory

_ROOT = Path(__file__).parent.parent
_ROUNDS = 3
_SIZES: dict[str, dict[str, Any]] = {
    "7B": {"hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32, "num_attention_heads": 32},
    "70B": {
        "hidden_size": 8192,
        "intermediate_size": 28672,
        "num_hidden_layers": 80,
        "num_attention_heads": 64,
        "num_key_value_heads": 8,
    },
}


def _build(size: str, device: str, ranks: int) -> Any:
    import torch
    from torch.distributed.fsdp import fully_shard
    from transformers import AutoModelForCausalLM, LlamaConfig

    with torch.device(device if ranks == 1 else "meta"):
        model = AutoModelForCausalLM.from_config(LlamaConfig(**_SIZES[size], use_cache=False), dtype=torch.bfloat16)
    if ranks > 1:
        with torch._subclasses.fake_tensor.unset_fake_temporarily():
            mesh = torch.distributed.init_device_mesh(device, (ranks,))
        for module in [*model.model.layers, model]:
            fully_shard(module, mesh=mesh)
        for module in model.modules():  # a real job would then load its checkpoint
            module._apply(lambda tensor: torch.zeros_like(tensor, device=device), recurse=False)
    return model


def _train(model: Any, device: str) -> None:
    import torch

    # What the npu chooses by itself, and the CPU does not.
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, foreach=True)
    for _ in range(2):
        batch = torch.randint(32000, (1, 2048), device=device)
        model(input_ids=batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def _measure(size: str, ranks: int, is_fake: bool) -> None:
    import torch
    import torch.testing._internal.distributed.fake_pg as fake_pg
    from transformers import LlamaForCausalLM  # noqa: F401  (its imports would fail among fake tensors)

    if ranks > 1 and is_fake:
        torch.distributed.init_process_group("fake", store=fake_pg.FakeStore(), rank=0, world_size=ranks)
    elif ranks > 1:
        torch.distributed.init_process_group("hccl")
    device = "cpu" if is_fake else "npu"
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True) if is_fake else torch.enable_grad():
        model = _build(size, device, ranks)
        start = time.process_time()
        _train(model, device)
    print(json.dumps([time.process_time() - start, peak_memory()]))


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
