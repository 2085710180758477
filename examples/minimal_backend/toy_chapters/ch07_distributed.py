"""Chapter 7: a process group with a barrier, and the three collectives that DistributedDataParallel needs."""

import itertools

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import _create_work_from_future
from toy_backend import NAME

BACKEND = f"{NAME}ccl"


def finished(result):
    """A collective returns a Work. The toy's have always ended by then."""
    future = torch.futures.Future()
    future.set_result(result)
    return _create_work_from_future(future)


class ToyGroup(dist.ProcessGroup):
    def __init__(self, store, rank, size, timeout):
        super().__init__(rank, size)
        self._store, self._calls = store, itertools.count()

    def getBackendName(self):
        return BACKEND

    def _exchange(self, tensor):
        """Gives every rank's tensor. A real backend has the vendor's library move the bytes, and not the store."""
        call = next(self._calls)
        self._store.set(f"{call}/{self.rank()}", bytes(tensor.detach().cpu().flatten().view(torch.uint8).tolist()))
        messages = [list(self._store.get(f"{call}/{rank}")) for rank in range(self.size())]
        return [torch.tensor(data, dtype=torch.uint8).view(tensor.dtype).view(tensor.shape) for data in messages]

    def allreduce(self, tensors, options=None):
        if options is not None and options.reduceOp != dist.ReduceOp.SUM:
            raise NotImplementedError(f"{BACKEND} can only sum")
        for tensor in tensors:
            tensor.detach().copy_(sum(self._exchange(tensor)))
        return finished(tensors)

    def broadcast(self, tensors, options):
        for tensor in tensors:
            tensor.detach().copy_(self._exchange(tensor)[options.rootRank])
        return finished(tensors)

    def allgather(self, output_lists, tensors, options=None):
        for outputs, tensor in zip(output_lists, tensors, strict=True):
            for output, received in zip(outputs, self._exchange(tensor), strict=True):
                output.copy_(received)
        return finished(output_lists)

    def barrier(self, opts=None):
        self._exchange(torch.zeros(1))
        return finished([])


dist.Backend.register_backend(BACKEND, ToyGroup, devices=[NAME])
