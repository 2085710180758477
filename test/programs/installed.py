"""What an installed package has to run: a training step and an Ascend C kernel, and then a race if asked for one."""

import sys

import torch
import torch_npu  # noqa: F401

import npu_tools
from npu_tools import ascendc

assert npu_tools.__file__.startswith(sys.prefix)
model = torch.nn.Linear(96, 1).npu()
x = torch.ones(96, device="npu")
model(x).sum().backward()
assert model.weight.grad.tolist() == [[1] * 96]

total = torch.empty_like(x)
ascendc.load(sys.argv[1]).add_floats[3](x, x, total, x.numel())
assert total.tolist() == [2] * 96

if sys.argv[2:] == ["race"]:
    x.zero_()
    with torch.npu.stream(torch.npu.Stream()):
        x.exp()
