"""The chapters together: two models train with autocast, the scaler and DDP on two ranks, as they do on the CPU."""

import copy

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.functional import cross_entropy

import toy_chapters

NAME = toy_chapters.load()
STEPS, RANKS, CLASSES = 6, 2, 5


def transformer():
    layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0, activation="gelu", batch_first=True)
    model = nn.Sequential(nn.Embedding(20, 16), nn.TransformerEncoder(layer, 2), nn.Flatten(), nn.Linear(96, CLASSES))
    return model, torch.randint(20, (RANKS, 4, 6))


def convolutional_network():
    features = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(4, 8, 2), nn.ReLU()
    model = nn.Sequential(*features, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(32, CLASSES))
    return model, torch.randn(RANKS, 4, 1, 10, 10)


def losses_on_the_cpu(model, inputs, labels, rank):
    """In float32, and in one process, which takes the mean of the ranks' losses as DDP does."""
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.1), []
    for _ in range(STEPS):
        each = torch.stack([cross_entropy(model(x), y) for x, y in zip(inputs, labels, strict=True)])
        optimizer.zero_grad()
        each.mean().backward()
        optimizer.step()
        losses.append(each[rank].item())
    return losses


def losses_on_the_toy(model, inputs, labels):
    model = nn.parallel.DistributedDataParallel(model.to(NAME))
    optimizer, scaler = torch.optim.SGD(model.parameters(), lr=0.1), torch.amp.GradScaler(NAME, init_scale=256)
    losses = []
    for _ in range(STEPS):
        with torch.autocast(NAME, torch.float16):
            logits = model(inputs.to(NAME, non_blocking=True))
            loss = cross_entropy(logits, labels.to(NAME))
        assert (logits.dtype, loss.dtype) == (torch.float16, torch.float32)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.detach().to("cpu", non_blocking=True))
    torch.accelerator.synchronize()
    return [loss.item() for loss in losses]


def train_one_rank(rank, meeting):
    dist.init_process_group(f"{NAME}ccl", f"file://{meeting}", rank=rank, world_size=RANKS)
    for make in (transformer, convolutional_network):
        torch.manual_seed(0)
        (model, inputs), labels = make(), torch.randint(CLASSES, (RANKS, 4))
        expected = losses_on_the_cpu(copy.deepcopy(model), inputs, labels, rank)
        assert losses_on_the_toy(model, inputs[rank], labels[rank]) == pytest.approx(expected, rel=0.02)
        assert expected[-1] < expected[0]
        dist.barrier()
    dist.destroy_process_group()


def test_two_models_train_to_the_cpus_losses(tmp_path):
    torch.multiprocessing.spawn(train_one_rank, (tmp_path / "meeting",), nprocs=RANKS)
