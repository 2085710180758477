"""Lets one process stand for all ranks: its store needs no peers, and its Gloo groups move nothing."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlparse

import torch.distributed as dist
from torch._C._distributed_c10d import FakeProcessGroup

from npu_tools._dry import launcher, objects, pipeline
from npu_tools._patch import Hook, after_import

_HOOK = Hook("Under `--ranks`, replaces the rendezvous handlers and Gloo's class", "There are no peers to meet")
_ROOT_INFO_BYTES = 4108
_OUR_ROOT_INFO = re.compile(r"/hccl(/\d+-\d+)?$")  # the keys for which our backend polls


class _Store(dist.Store):
    """What another rank would have put here is HCCL's root info, which the simulator does not read when alone."""

    def __init__(self) -> None:
        super().__init__()
        self._own = dist.HashStore()

    def set(self, key: str, value: Any) -> None:
        self._own.set(key, value)

    def get(self, key: str) -> bytes:
        return self._own.get(key) if self._own.check([key]) else bytes(_ROOT_INFO_BYTES)

    def add(self, key: str, value: int) -> int:
        return self._own.add(key, value)

    def check(self, keys: list[str]) -> bool:
        return all(_OUR_ROOT_INFO.search(key) or self._own.check([key]) for key in keys)

    def compare_set(self, key: str, expected_value: Any, desired_value: Any) -> bytes:
        return self._own.compare_set(key, expected_value, desired_value)

    def wait(self, *_: Any) -> None:
        """The others have done their part already."""


# C++ keeps no reference to a store's Python half.
_stores: list[dist.Store] = []


def _meet(rank: int, ranks: int, url: str, **_: object) -> Iterator[tuple[dist.Store, int, int]]:
    asked = dict(parse_qsl(urlparse(url).query))
    variables = os.environ.get("RANK", rank), os.environ.get("WORLD_SIZE", ranks)
    for its_rank, its_ranks in (variables, (asked.get("rank", rank), asked.get("world_size", ranks))):
        if (int(its_rank), int(its_ranks)) != (rank, ranks):
            raise ValueError(
                f"the program, or a launcher that it started, asks for rank {its_rank} of {its_ranks}, but this dry "
                f"run is rank {rank} of {ranks}. Leave out the launcher, or leave out --ranks"
            )
    _stores.append(_Store())
    yield _stores[-1], rank, ranks


class _GlooStandIn(type):
    def __call__(cls, store: dist.Store, rank: int, size: int, *_: object, **__: object) -> FakeProcessGroup:
        return FakeProcessGroup._create_internal(rank, size)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, FakeProcessGroup)


def stand_for_all(rank: int, ranks: int) -> None:
    """torch_npu has its own copy of the function that makes groups, and so its own name for Gloo's class."""
    objects.do_without_peers()
    after_import("torch.distributed.pipelining.stage", pipeline.do_without_neighbours)
    after_import("torch.distributed.launcher.api", launcher.start_one_worker)
    handlers = sys.modules["torch.distributed.rendezvous"]._rendezvous_handlers
    _HOOK.patch(handlers, dict.fromkeys(("env", "tcp", "file"), functools.partial(_meet, rank, ranks)))
    stand_in = _GlooStandIn("ProcessGroupGloo", (), {})
    for name, module in list(sys.modules.items()):
        if name.startswith(("torch.distributed.", "torch_npu.")) and "ProcessGroupGloo" in vars(module):
            _HOOK.patch(module, {"ProcessGroupGloo": stand_in})
    for gloo_only in ("_set_sequence_number_for_group", "monitored_barrier"):
        for owner in (dist.ProcessGroup, FakeProcessGroup):
            _HOOK.patch(owner, {gloo_only: lambda *_, **__: None})
