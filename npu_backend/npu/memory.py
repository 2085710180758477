"""The caching allocator's controls and statistics. Keys and meanings are `torch.cuda`'s."""

from __future__ import annotations

import os
import pickle
import sys
from typing import Any, Literal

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
    "memory_summary",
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
    return _C.memory_snapshot(False)["segments"]


_SUMMARY_ROWS = {
    "allocated_bytes": "Allocated memory",
    "active_bytes": "Active memory",
    "requested_bytes": "Requested memory",
    "reserved_bytes": "Reserved memory",
    "inactive_split_bytes": "Non-releasable memory",
    "allocation": "Allocations",
    "active": "Active allocations",
    "segment": "Reserved segments",
    "inactive_split": "Non-releasable blocks",
}


def _format_bytes(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.1f} {' KMGT'[power]}iB" if power else f"{count} B"


def memory_summary(device: Device = None, abbreviated: bool = False) -> str:
    """The statistics as a table. `abbreviated` leaves out the rows of the two pools."""
    index = _C.check_device(_get_device_index(device))
    stats = memory_stats(index)
    lines = [
        f"Memory of npu:{index}. Out of memory: {stats['num_ooms']}. Allocation retries: {stats['num_alloc_retries']}.",
        f"{'':<22}" + "".join(f"{title:>13}" for title in ("Current", "Peak", "Total alloc", "Total freed")),
    ]
    for key, title in _SUMMARY_ROWS.items():
        pools = {"all": title} | ({} if abbreviated else {"large_pool": "  large pool", "small_pool": "  small pool"})
        for pool, label in pools.items():
            values = [stats[f"{key}.{pool}.{column}"] for column in ("current", "peak", "allocated", "freed")]
            cells = map(_format_bytes if key.endswith("bytes") else str, values)
            lines.append(f"{label:<22}" + "".join(f"{cell:>13}" for cell in cells))
    return "\n".join(lines) + "\n"


# torch.cuda documents the next three under these names, underscores and all.
def _record_memory_history(
    enabled: Literal["state", "all"] | bool | None = "all",
    context: Literal["state", "alloc", "all"] | None = "all",
    stacks: Literal["python", "all"] = "all",
    max_entries: int = sys.maxsize,
    device: Device = None,
    clear_history: bool = False,
) -> None:
    """Records who holds each block ("state"), and also each of the allocator's actions ("all"), on every device.

    `context` says how many stacks are kept: those of live blocks, of all allocations, or of frees too.
    """
    enabled = {True: "all", False: None}.get(enabled, enabled)  # type: ignore[arg-type]
    details = (None, "state", "alloc", "all")
    for name, value, choices in (
        ("enabled", enabled, (None, "state", "all")),
        ("context", context, details),
        ("stacks", stacks, ("python", "all")),
    ):
        if value not in choices:
            raise ValueError(f"{name} is {value!r}; it accepts one of {choices}")
    if max_entries < 1:
        raise ValueError(f"max_entries is {max_entries}; it accepts a positive number")
    _get_device_index(device)
    detail = details.index(context) if enabled else 0
    _C.record_memory_history(enabled == "all", max_entries, detail, stacks == "all", clear_history)


def _snapshot(device: Device = None) -> dict[str, Any]:
    """The segments and the recorded history of every device, as `torch.cuda._memory_viz` reads them."""
    _get_device_index(device)
    return _C.memory_snapshot(True)


def _dump_snapshot(filename: str | os.PathLike[str] = "dump_snapshot.pickle") -> None:
    snapshot = pickle.dumps(_snapshot())
    with open(filename, "wb") as file:
        file.write(snapshot)
