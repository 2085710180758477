"""Device arguments. PyTorch's serialization looks for `torch.npu._utils._get_device_index` by this name."""

from __future__ import annotations

import operator

import torch
from torch.types import Device

from npu_backend import _C

_LARGEST_INDEX = 127


def _get_device_index(device: Device = None, optional: bool = True) -> int:
    """The index that `device` names. None, or "npu" with no index, is the current device."""
    if isinstance(device, str):
        device = torch.device(device)
    if isinstance(device, torch.device):
        if device.type != "npu":
            raise ValueError(f"Expected an npu device, but got: {device}")
        device = device.index
    if device is None:
        if not optional:
            raise ValueError("Expected an npu device with an index")
        return _C.current_device()
    index = operator.index(device)
    if not 0 <= index <= _LARGEST_INDEX:
        raise RuntimeError(f"npu device index {index} is out of range")
    return index
