"""DDP has to equal one process on the joined batch. Run it with torchrun, under either client."""

import contextlib
import copy
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


class Net(nn.Module):
    def __init__(self, norm=False, unused=False):
        super().__init__()
        self.features = nn.Sequential(nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4) if norm else nn.Identity(), nn.Tanh())
        self.head = nn.Linear(12, 1)
        self.spare = nn.Linear(1, 1) if unused else None

    def forward(self, x):
        return self.head(self.features(x).flatten(1))


def train(model, device, rows, amp=False, accumulate=1):
    data = torch.Generator().manual_seed(1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    scaler = torch.amp.GradScaler(device, init_scale=2.0**20, backoff_factor=2**-10, enabled=amp)
    for step in range(10 * accumulate):
        x, y = (
            torch.randn(4 * dist.get_world_size(), *shape, generator=data)[rows].to(device) for shape in ((2, 5), (1,))
        )
        last = (step + 1) % accumulate == 0
        with contextlib.nullcontext() if last or not hasattr(model, "no_sync") else model.no_sync():
            with torch.autocast(device, torch.float16, enabled=amp):
                loss = nn.functional.mse_loss(model(x), y)
            scaler.scale(loss).backward()
        if last:
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
    assert not amp or scaler.get_scale() == 2**10, "the first step, and no other, overflows"


def compare(model, hook=None, tolerance=1e-5, **options):
    alone = copy.deepcopy(model).to(device := "npu" if options.get("amp") else "cpu")
    train(alone, device, slice(None), **options)

    rank = dist.get_rank()
    if rank != 0:  # DDP has to replace these with rank 0's
        nn.init.zeros_(model.head.weight)
    model = nn.SyncBatchNorm.convert_sync_batchnorm(model).npu()
    wrapped = DistributedDataParallel(model, find_unused_parameters=model.spare is not None, bucket_cap_mb=1e-4)
    if hook:
        wrapped.register_comm_hook(None, hook)
    train(wrapped, "npu", slice(4 * rank, 4 * rank + 4), **options)
    torch.testing.assert_close(model.state_dict(), alone.state_dict(), rtol=0, atol=tolerance, check_device=False)


if __name__ == "__main__":
    torch.npu.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("hccl")
    torch.manual_seed(0)
    compare(Net(norm=True))
    print(f"rank {dist.get_rank()} passed")  # and exits without destroy_process_group
