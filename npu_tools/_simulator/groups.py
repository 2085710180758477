"""Builds the Gloo group under a simulated communicator."""

from __future__ import annotations

import time
from datetime import timedelta

import torch
import torch.distributed as dist
from torch._C import _distributed_c10d as c10d
from torch.distributed.distributed_c10d import GroupName

# c10d's registry holds groups weakly.
_groups: dict[str, dist.ProcessGroup] = {}


def _wait_for_all(store: dist.Store, rank: int, size: int, timeout: float) -> None:
    store.set(f"arrived/{rank}", "")
    start = time.monotonic()
    while not store.check([f"arrived/{r}" for r in range(size)]):
        waited = time.monotonic() - start
        if waited > timeout:
            missing = ", ".join(str(r) for r in range(size) if not store.check([f"arrived/{r}"]))
            raise TimeoutError(f"it timed out after {timeout:g} s, as rank {missing} did not arrive")
        time.sleep(min(waited / 10 + 0.001, 0.1))


def connect(
    name: str, host: str, port: int, address: str, rank: int, size: int, connect_ms: int, timeout_ms: int
) -> None:
    """Registers a group under the name asked for."""
    try:
        store = dist.TCPStore(host, port, is_master=False, timeout=timedelta(milliseconds=connect_ms))
        _wait_for_all(store, rank, size, connect_ms / 1000)
        options = c10d.ProcessGroupGloo._Options()  # type: ignore[attr-defined]
        options._devices = [c10d.ProcessGroupGloo.create_device(hostname=address)]
        options._timeout = timedelta(milliseconds=timeout_ms)
        options._threads = 1
        gloo = c10d.ProcessGroupGloo(store, rank, size, options)
    except (Exception, KeyboardInterrupt) as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        if host == "127.0.0.1" and not isinstance(error, TimeoutError | KeyboardInterrupt):
            cause += " (if ranks are on several machines, set HCCL_SOCKET_IFNAME or HCCL_IF_IP)"
        raise RuntimeError(f"rank {rank} of {size} could not join the communicator at {host}:{port}: {cause}") from None
    _register(name, store, gloo)


def stand_alone(name: str, rank: int, size: int) -> None:
    """The same for a dry run that stands for all ranks. The group moves nothing."""
    _register(name, dist.HashStore(), c10d.FakeProcessGroup._create_internal(rank, size))


def _register(name: str, store: dist.Store, backend: c10d.Backend) -> None:
    group = _groups[name] = dist.ProcessGroup(store, backend.rank(), backend.size())
    group._register_backend(torch.device("cpu"), dist.ProcessGroup.BackendType.GLOO, backend)
    c10d._register_process_group(GroupName(name), group)


def forget(name: str) -> None:
    c10d._unregister_process_group(GroupName(name))
    del _groups[name]
