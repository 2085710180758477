"""Spares a dry run most of the time that DTensor takes over an optimizer's first step."""

from __future__ import annotations

import functools
import sys
from typing import Any

from npu_tools._patch import Hook

_HOOK = Hook(
    "In a dry run, wraps DTensor's search for strided shards",
    "It reads all of a `foreach` operator's tensors once for each of them",
)
_SEARCH = "_propagate_use_strided_shard_flag"


def search_once() -> None:
    """The search changes nothing if no argument has a strided shard, which needs finding out only once for a call."""
    module = sys.modules["torch.distributed.tensor._sharding_prop"]
    if not hasattr(module, _SEARCH):
        return
    search = getattr(module, _SEARCH)
    latest: tuple[Any, bool] = None, False

    @functools.wraps(search)
    def search_if_needed(strategy: Any, schema: Any) -> None:
        nonlocal latest
        known = latest
        if known[0] is not schema:
            placements = (each for spec in schema.args_spec for each in spec.placements)
            known = latest = schema, any(isinstance(each, module._StridedShard) for each in placements)
        if known[1]:
            search(strategy, schema)

    _HOOK.patch(module, {_SEARCH: search_if_needed})
