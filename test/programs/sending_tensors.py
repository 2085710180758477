"""Gives a module to a process that it spawns, and sends tensors there and back. It needs no run."""

import torch

import npu_backend  # noqa: F401


def child(connection, layer):
    assert layer.weight.requires_grad and layer.weight.is_npu
    torch.nn.init.constant_(layer.weight, 3)
    x, host = connection.recv()
    host.add_(1)
    connection.send(x * 2)
    connection.recv()


if __name__ == "__main__":
    context = torch.multiprocessing.get_context("spawn")
    mine, theirs = context.Pipe()
    layer = torch.nn.Linear(2, 1).npu()
    (process := context.Process(target=child, args=(theirs, layer))).start()
    mine.send((torch.arange(4).npu()[1:], host := torch.zeros(1)))
    doubled = mine.recv()
    mine.send(None)
    process.join()
    assert doubled.is_npu and doubled.tolist() == [2, 4, 6] and host.item() == 1
    assert layer.weight.tolist() == [[3, 3]]
