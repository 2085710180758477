"""Adds two tensors on the npu device, and shows the vendor calls that this takes."""

import contextlib
import itertools

import torch

import npu_backend
from npu_tools import sim

with sim.trace() if npu_backend.runtime() == "sim" else contextlib.nullcontext([]) as calls:
    x = torch.randn(8, 2048, dtype=torch.float16).to("npu")
    print(torch.add(x, x, alpha=2).cpu())

print(f"runtime: {npu_backend.runtime()}, on {torch.npu.get_device_name()}")
print("vendor calls:" if calls else "vendor calls are traced only on the simulator")
for name, repeats in itertools.groupby(call["call"] for call in calls):
    count = len(list(repeats))
    print(f"  {name}" + (f" x{count}" if count > 1 else ""))
