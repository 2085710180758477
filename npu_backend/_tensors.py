"""Two methods of torch's that have a fixed idea of which devices there are."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.utils.dlpack import DLDeviceType

from npu_tools._patch import Hook

_DLPACK_HOOK = Hook("Wraps `Tensor.__dlpack_device__`", "It knows a backend only by the name `privateuse1`")
_BYTESWAP_HOOK = Hook("Wraps a storage's `byteswap`", "It would read device memory from the host, and crash")


def _name_the_device_for_dlpack() -> None:
    for_others = torch.Tensor.__dlpack_device__

    @functools.wraps(for_others)
    def dlpack_device(tensor: torch.Tensor) -> Any:
        if tensor.device.type == "npu":
            return DLDeviceType.kDLExtDev, tensor.device.index
        return for_others(tensor)

    _DLPACK_HOOK.patch(torch.Tensor, {"__dlpack_device__": dlpack_device})


def _refuse_byteswap() -> None:
    """It does not swap a copy on the host, since the same program would still crash under torch_npu."""
    for_others = torch.UntypedStorage._byteswap

    def byteswap(storage: torch.UntypedStorage, itemsize: int) -> None:
        if storage.device.type == "npu":
            raise RuntimeError("byteswap works only in the host's memory: swap `storage.cpu()`, and copy that back")
        for_others(storage, itemsize)

    _BYTESWAP_HOOK.patch(torch.UntypedStorage, {"_byteswap": byteswap})


def register() -> None:
    _name_the_device_for_dlpack()
    _refuse_byteswap()
