"""Sends tensors to a process that it spawns, and back."""

import torch

import npu_backend  # noqa: F401


def child(connection):
    x, host = connection.recv()
    host.add_(1)
    connection.send(x * 2)
    connection.recv()


if __name__ == "__main__":
    context = torch.multiprocessing.get_context("spawn")
    mine, theirs = context.Pipe()
    (process := context.Process(target=child, args=(theirs,))).start()
    mine.send((torch.arange(4).npu()[1:], host := torch.zeros(1)))
    doubled = mine.recv()
    mine.send(None)
    process.join()
    assert doubled.is_npu and doubled.tolist() == [2, 4, 6] and host.item() == 1
