"""For tests that run on several devices."""

from __future__ import annotations

import functools
import unittest
from collections.abc import Callable
from typing import Any

import torch.distributed as dist

from npu_backend import npu
from npu_tools._alias.finder import missing_names

__getattr__ = missing_names(__name__)
_Test = Callable[..., Any]


def skipIfUnsupportMultiNPU(npu_number_needed: int) -> Callable[[_Test], _Test]:
    def decorate(test: _Test) -> _Test:
        @functools.wraps(test)
        def run(*args: Any, **kwargs: Any) -> Any:
            if npu.device_count() < npu_number_needed:
                raise unittest.SkipTest(f"needs {npu_number_needed} npu devices")
            return test(*args, **kwargs)

        return run

    return decorate


def init_pg(backend: str = "hccl", world_size: int = 1, rank: int = 0, file_name: str = "file://") -> None:
    """Joins the group that meets at this file. With hccl, each rank takes the device of its number."""
    if backend not in ("hccl", "gloo"):
        raise RuntimeError(f"the backend is '{backend}'; it accepts hccl or gloo")
    if backend == "hccl":
        if npu.device_count() < world_size:
            raise RuntimeError(f"{world_size} ranks need as many npu devices, but there are {npu.device_count()}")
        npu.set_device(rank)
    dist.init_process_group(backend, f"file://{file_name}", world_size=world_size, rank=rank)


def with_comms(func: _Test) -> _Test:
    """Runs a method of one of PyTorch's multi-process test cases inside a process group."""

    @functools.wraps(func)
    def run(self: Any, *args: Any, **kwargs: Any) -> None:
        init_pg("hccl" if npu.device_count() >= self.world_size else "gloo", self.world_size, self.rank, self.file_name)
        npu.manual_seed(0)
        func(self, *args, **kwargs)
        self.destroy_pg()

    return run
