"""Lets torch.multiprocessing send npu tensors. The receiver gets a copy, since no runtime here shares device memory."""

from __future__ import annotations

import warnings
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing import reductions

from npu_tools._patch import Hook

_HOOK = Hook(
    "Replaces multiprocessing's reducer for `UntypedStorage`",
    "So that an npu tensor can be sent to another process. Other devices go on to torch's reducer",
)


def _rebuild(host: torch.UntypedStorage, device: torch.device) -> torch.UntypedStorage:
    return torch.UntypedStorage(host.nbytes(), device=device).copy_(host)


def _reduce(storage: torch.UntypedStorage) -> Any:
    if storage.device.type != "npu":
        return reductions.reduce_storage(storage)
    warnings.warn("an npu tensor that is sent to another process is copied, not shared", stacklevel=1)
    return _rebuild, (storage.cpu(), storage.device)


def register() -> None:
    _HOOK.patch(ForkingPickler._extra_reducers, {torch.UntypedStorage: _reduce})  # type: ignore[attr-defined]
