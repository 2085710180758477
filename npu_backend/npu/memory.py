"""The caching allocator's controls and statistics. Keys and meanings are `torch.cuda`'s."""

from __future__ import annotations

from typing import Any

import torch
from torch.types import Device

from npu_backend import _C
from npu_backend.npu._utils import _get_device_index

__all__ = [
    "empty_cache",
    "get_per_process_memory_fraction",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "memory_snapshot",
    "memory_stats",
    "memory_stats_as_nested_dict",
    "reset_accumulated_memory_stats",
    "reset_max_memory_allocated",
    "reset_max_memory_cached",
    "reset_peak_memory_stats",
    "set_per_process_memory_fraction",
]


def empty_cache() -> None:
    """Gives cached memory that no tensor uses back to the runtime."""
    torch.accelerator.empty_cache()


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """The device's free and total bytes."""
    return torch.accelerator.get_memory_info(_get_device_index(device))


def memory_stats(device: Device = None) -> dict[str, Any]:
    return torch.accelerator.memory_stats(_get_device_index(device))


def memory_stats_as_nested_dict(device: Device = None) -> dict[str, Any]:
    return torch._C._accelerator_getDeviceStats(_get_device_index(device)) if _C.is_running() else {}


def memory_allocated(device: Device = None) -> int:
    return torch.accelerator.memory_allocated(_get_device_index(device))


def max_memory_allocated(device: Device = None) -> int:
    return torch.accelerator.max_memory_allocated(_get_device_index(device))


def memory_reserved(device: Device = None) -> int:
    return torch.accelerator.memory_reserved(_get_device_index(device))


def max_memory_reserved(device: Device = None) -> int:
    return torch.accelerator.max_memory_reserved(_get_device_index(device))


def reset_peak_memory_stats(device: Device = None) -> None:
    torch.accelerator.reset_peak_memory_stats(_get_device_index(device))


def reset_accumulated_memory_stats(device: Device = None) -> None:
    torch.accelerator.reset_accumulated_memory_stats(_get_device_index(device))


reset_max_memory_allocated = reset_peak_memory_stats
reset_max_memory_cached = reset_peak_memory_stats


def set_per_process_memory_fraction(fraction: float, device: Device = None) -> None:
    """Makes the allocator run out of memory once it would hold more than this share of the device."""
    _C.set_memory_fraction(fraction, _get_device_index(device))


def get_per_process_memory_fraction(device: Device = None) -> float:
    return _C.memory_fraction(_get_device_index(device))


def memory_snapshot() -> list[dict[str, Any]]:
    """Every segment that the allocator holds, with its blocks."""
    return _C.memory_segments()
