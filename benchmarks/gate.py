"""What the gate's bookkeeping costs a suite, and the memory that many findings take."""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Result

_SUITE = """
import pytest, torch, npu_backend

@pytest.mark.parametrize("seed", range(500))
def test_step(seed):
    model = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(4))).npu()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        model(torch.randn(32, 64).npu()).square().mean().backward()
        optimizer.step()
    model[0].bias.lgamma()
"""
_FINDINGS = """
import sys, torch
x = torch.ones(1, dtype=torch.int16, device="npu")
for _ in range(int(sys.argv[1])):
    -x
"""
_ROUNDS = 5


def _usage(folder: str, *command: str, **variables: str) -> resource.struct_rusage:
    """Of Python with these arguments, and of its children."""
    environment = os.environ | {"NPU_BACKEND_FALLBACK": "allow", "OMP_NUM_THREADS": "1"} | variables
    with subprocess.Popen(
        [sys.executable, *command], cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"{command} failed")
    return usage


def _bookkeeping(folder: str) -> list[float]:
    Path(folder, "test_it.py").write_text(_SUITE)
    pytest = "-m", "pytest", "--junitxml=junit.xml"
    gate = "--npu-chip=910B", "--npu-check", "--npu-baseline=b.json", "--npu-skip-gaps", "--npu-report=r.json"
    _usage(folder, *pytest, *gate, "--npu-update-baseline")

    def seconds(*options: str) -> float:
        usage = _usage(folder, *pytest, *options, NPU_SIM_CHIP="910B", NPU_SIM_CHECK="1")
        return usage.ru_utime + usage.ru_stime

    return [seconds(*gate) / seconds() for _ in range(_ROUNDS)]


def _memory(folder: str) -> list[float]:
    def peak(findings: int) -> int:
        return _usage(folder, "-m", "npu_tools", "run", "--report=r.json", "-c", _FINDINGS, str(findings)).ru_maxrss

    return [peak(100_000) / peak(100) for _ in range(2)]


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        yield Result("A suite of 500 tests under the gate", "the same checks, with no run", 1.03, _bookkeeping(folder))
        yield Result("Peak memory with 100,000 findings of one cause", "with 100", 1.01, _memory(folder))
