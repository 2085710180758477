"""Takes seeded values through each kind of work, holds them to the CPU's, and prints their bits."""

import torch
import torch.distributed as dist
import triton
import triton.language as tl

from npu_tools import aclnn

double = aclnn.Operator("aclnnDouble", {"x": "Tensor", "extra": "int", "out": "Tensor"})


@triton.jit
def add_to_every_other(x, amount):
    offsets = 2 * tl.arange(0, 16)
    tl.store(x + offsets, tl.load(x + offsets) + amount)


def on_npu(x, weight):
    y = (x @ weight).tanh()
    add_to_every_other[(1,)](y, 3.0)
    out = torch.empty_like(y)
    double(y, 0, out)
    dist.all_reduce(out)
    return out + 1


def on_cpu(x, weight):
    y = (x @ weight).tanh()
    y[:, ::2] += 3
    return 2 * y + 1


torch.manual_seed(0)
torch.npu.set_device(0)
dist.init_process_group("hccl", store=dist.HashStore(), rank=0, world_size=1)
weight, batches = torch.randn(8, 8), torch.randn(4, 4, 8)
x, npu_weight = batches[0].npu(), weight.npu()
results = [on_npu(x, npu_weight).cpu()]

graph = torch.npu.NPUGraph()
with torch.npu.graph(graph):
    out = on_npu(x, npu_weight)
for batch in batches[1:]:
    x.copy_(batch)
    graph.replay()
    results.append(out.cpu())

torch.testing.assert_close(torch.stack(results), torch.stack([on_cpu(batch, weight) for batch in batches]))
print(torch.stack(results).numpy().tobytes().hex())
del graph
dist.destroy_process_group()
