"""The caching allocator's controls and statistics. Keys and meanings are `torch.cuda`'s."""

from __future__ import annotations

import contextlib
import os
import pickle
import sys
import weakref
from collections.abc import Iterator
from typing import Any, Literal

import torch
from torch.types import Device

from npu_backend import _C
from npu_backend.npu._utils import _get_device_index

__all__ = [
    "MemPool",
    "empty_cache",
    "get_per_process_memory_fraction",
    "ipc_collect",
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
    "use_mem_pool",
]


def empty_cache() -> None:
    """Gives cached memory that no tensor uses back to the runtime."""
    torch.accelerator.empty_cache()


def ipc_collect() -> None:
    """Lets the cache reuse freed tensors that other processes are done with. It does so anyway before it grows."""
    _C.collect_loans()


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """The device's free and total bytes. What other processes hold is not free."""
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


def memory_snapshot(mempool_id: tuple[int, int] | None = None) -> list[dict[str, Any]]:
    """Every segment that the allocator holds, or that one pool does, with its blocks."""
    return [each for each in _C.memory_snapshot(False)["segments"] if mempool_id in (None, each["segment_pool_id"])]


class MemPool:
    """A private pool of the current device's memory. What is freed in it serves only later allocations in it."""

    def __init__(self, allocator: None = None, use_on_oom: bool = False, no_split: bool = False) -> None:
        if allocator is not None or use_on_oom or no_split:
            raise NotImplementedError("a MemPool on npu supports none of allocator, use_on_oom and no_split")
        self.id, self.allocator, self._device = _C.new_pool_id(True), None, _C.current_device()
        _C.retain_pool(self._device, self.id)
        weakref.finalize(self, _C.release_pool, self._device, self.id)

    def use_count(self) -> int:
        """One for this object, and one for each graph or `use_mem_pool` block that uses the pool."""
        return _C.pool_users(self._device, self.id)

    def snapshot(self) -> list[dict[str, Any]]:
        return memory_snapshot(self.id)


@contextlib.contextmanager
def use_mem_pool(pool: MemPool, device: Device = None) -> Iterator[None]:
    """Takes this thread's allocations on the device from `pool`."""
    index, route = _get_device_index(device), object()
    _C.retain_pool(index, pool.id)
    _C.route_this_thread(index, pool.id, route)
    try:
        yield
    finally:
        _C.end_routing(index, route)
        _C.release_pool(index, pool.id)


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
