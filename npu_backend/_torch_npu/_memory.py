"""What torch_npu offers for managing memory, beyond this backend's own."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import torch
from torch.types import Device

from npu_backend import npu
from npu_tools._findings import process
from npu_tools._findings.model import Finding, Kind


def _set_allocator_settings(settings: str) -> None:
    setting = str(settings).replace(" ", "")
    if setting not in ("expandable_segments:True", "expandable_segments:False"):
        raise ValueError(f"the setting is '{settings}'; it accepts expandable_segments:True or False")
    if setting.endswith("True"):
        warnings.warn("the alias has no expandable segments, so it may reserve more than a card would", stacklevel=2)


class NPUPluggableAllocator:
    """Libraries import this name whether or not they use it. Such an allocator calls the vendor's own libraries."""

    def __init__(self, path_to_so_file: str, alloc_fn_name: str, free_fn_name: str) -> None:
        reason = "the alias cannot take an allocator from a library. It needs the real package"
        process.note(Finding(Kind.MISSING, "torch_npu.npu.NPUPluggableAllocator", reason=reason))
        raise NotImplementedError(reason)


def empty_with_swapped_memory(
    size: Sequence[int], *, dtype: torch.dtype | None = None, device: Device = None
) -> torch.Tensor:
    warnings.warn("a card keeps a swapped tensor on the host, but here it takes the device's memory", stacklevel=2)
    return torch.empty(size, dtype=dtype, device=torch.device("npu", npu._utils._get_device_index(device)))
