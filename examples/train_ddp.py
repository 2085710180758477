"""DDP with mixed precision: `npu-backend run torchrun --nproc-per-node 2 examples/train_ddp.py`.

Nothing here names a backend, so the same file runs under torch_npu.
"""

import os

import torch
import torch.distributed as dist
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def main() -> None:
    torch.npu.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("hccl")
    torch.manual_seed(0)

    digits = load_digits()
    images, labels = torch.tensor(digits.data / 16).float(), torch.tensor(digits.target)
    train = TensorDataset(images[300:], labels[300:])
    sampler = DistributedSampler(train)

    model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10)).npu())
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    scaler = torch.amp.GradScaler("npu")

    for epoch in range(8):
        sampler.set_epoch(epoch)
        for x, y in DataLoader(train, batch_size=32, sampler=sampler):
            with torch.autocast("npu", torch.float16):
                loss = nn.functional.cross_entropy(model(x.npu()), y.npu())
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()

    if dist.get_rank() == 0:
        correct = model.module(images[:300].npu()).argmax(1).cpu() == labels[:300]
        print(f"accuracy: {100 * correct.float().mean():.1f}%")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
