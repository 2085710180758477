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

from npu_tools._patch import Hook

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


def _meet(ranks: int, url: str, **_: object) -> Iterator[tuple[dist.Store, int, int]]:
    asked = dict(parse_qsl(urlparse(url).query))
    rank = int(os.environ["RANK"])
    if (int(asked.get("rank", rank)), int(asked.get("world_size", ranks))) != (rank, ranks):
        raise ValueError(f"the program asks for {asked}, but this dry run is rank {rank} of {ranks}")
    _stores.append(_Store())
    yield _stores[-1], rank, ranks


class _GlooStandIn(type):
    def __call__(cls, store: dist.Store, rank: int, size: int, *_: object, **__: object) -> FakeProcessGroup:
        return FakeProcessGroup._create_internal(rank, size)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, FakeProcessGroup)


def stand_for_all(ranks: int) -> None:
    """torch_npu has its own copy of the function that makes groups, and so its own name for Gloo's class."""
    handlers = sys.modules["torch.distributed.rendezvous"]._rendezvous_handlers
    _HOOK.patch(handlers, dict.fromkeys(("env", "tcp", "file"), functools.partial(_meet, ranks)))
    stand_in = _GlooStandIn("ProcessGroupGloo", (), {})
    for name, module in list(sys.modules.items()):
        if name.startswith(("torch.distributed.", "torch_npu.")) and "ProcessGroupGloo" in vars(module):
            _HOOK.patch(module, {"ProcessGroupGloo": stand_in})
    for gloo_only in ("_set_sequence_number_for_group", "monitored_barrier"):
        for owner in (dist.ProcessGroup, FakeProcessGroup):
            _HOOK.patch(owner, {gloo_only: lambda *_, **__: None})
