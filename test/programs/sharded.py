"""FSDP2, tensor parallelism and distributed checkpoints: `torchrun sharded.py save|load DIRECTORY`."""

import copy
import os
import sys

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Shard, randn
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def train(model, device, rows=slice(None)):
    data = torch.Generator().manual_seed(1)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, eps=1e-4)
    for _ in range(10):
        model(torch.randn(8, 6, generator=data)[rows].to(device)).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


def expect_equal(model, reference):
    for actual, expected in zip(model.parameters(), reference.parameters(), strict=True):
        torch.testing.assert_close(actual.full_tensor().cpu(), expected, rtol=0, atol=1e-5)


torch.manual_seed(0)
initial = nn.Sequential(nn.Linear(6, 8), nn.GELU(), nn.Linear(8, 5))
train(reference := copy.deepcopy(initial), "cpu")

mesh = init_device_mesh("npu", (SIZE,))
sharded = copy.deepcopy(initial).npu()
for module in (sharded[0], sharded[2], sharded):
    fully_shard(module, mesh=mesh)

if sys.argv[1] == "save":
    train(sharded, "npu", slice(RANK * 8 // SIZE, (RANK + 1) * 8 // SIZE))
    dcp.save(sharded.state_dict(), checkpoint_id=sys.argv[2])

    split = parallelize_module(copy.deepcopy(initial).npu(), mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})
    train(split, "npu")
    expect_equal(split, reference)
    noise = randn(SIZE, 8, device_mesh=mesh, placements=[Shard(0)]).full_tensor()
    assert not torch.equal(noise[0], noise[1])
else:
    dcp.load(sharded.state_dict(), checkpoint_id=sys.argv[2])
expect_equal(sharded, reference)
dist.destroy_process_group()
print(f"rank {RANK} passed")
