"""Collectives in a graph, on two ranks."""

import os

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
torch.npu.set_device(rank)
dist.init_process_group("hccl")
x, gathered = torch.ones(4).npu(), torch.zeros(8).npu()
dist.all_reduce(x)  # makes the communicator
graph = torch.npu.NPUGraph()
with torch.npu.graph(graph):
    dist.all_gather_into_tensor(gathered, x + rank)
    dist.all_reduce(x)
for _ in range(3):  # several are queued at once
    graph.replay()
assert (x.tolist(), gathered.tolist()) == ([16] * 4, [8] * 4 + [9] * 4)
dist.destroy_process_group()
