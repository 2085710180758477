"""Keeps made-up values out of checkpoints. PyTorch empties a file before it asks the device for the first tensor."""

from __future__ import annotations

import functools
import os
from typing import Any

import torch

from npu_tools._patch import Hook, after_import
from npu_tools._simulator import bindings

_HOOK = Hook(
    "In a dry run, wraps `torch.save` and the writer of distributed checkpoints",
    "They empty a file before they read the first tensor",
)


def _rehearse(state: Any, save: Any) -> None:
    library = bindings.library()
    library.npusimSetSaving(True)
    try:
        with open(os.devnull, "wb") as nowhere:
            save(state, nowhere)
    finally:
        library.npusimSetSaving(False)


def _guard_distributed_checkpoints() -> None:
    from torch.distributed.checkpoint import filesystem

    def refuse(*_: object, **__: object) -> None:
        raise RuntimeError("dry run: a checkpoint would hold made-up values. Pass --allow-unknown-copies to write one")

    _HOOK.patch(filesystem._FileSystemWriter, {"prepare_local_plan": refuse})


@functools.cache
def guard() -> None:
    if os.environ.get("NPU_SIM_DRY") != "1" or os.environ.get("NPU_SIM_DRY_COPIES") == "1":
        return
    save = torch.save

    @functools.wraps(save)
    def rehearse_and_save(obj: Any, f: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(f, str | os.PathLike):
            _rehearse(obj, lambda state, file: save(state, file, *args, **kwargs))
        save(obj, f, *args, **kwargs)

    _HOOK.patch(torch, {"save": rehearse_and_save})
    after_import("torch.distributed.checkpoint", _guard_distributed_checkpoints)
