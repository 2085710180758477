"""What the simulator asks of Python. csrc/sim/python/call.cpp calls these functions, with a string and for one."""

from __future__ import annotations

import collections
import ctypes
import functools
import gc
import importlib
import sys
import threading
import weakref
from typing import Any

from npu_tools import sim
from npu_tools._dry import options as dry_options


def other_threads(_: str = "") -> str:
    """The names of the Python threads, other than this one, that could still do something."""
    return " ".join(thread.name for thread in threading.enumerate() if thread is not threading.current_thread())


_scalers: weakref.WeakSet[Any] = weakref.WeakSet()


def gradient_scaler_in_use(_: str = "") -> str:
    """Not empty if a GradScaler has scaled a loss."""
    kind = sys.modules["torch"].amp.GradScaler
    if not _scalers:
        _scalers.update(each for each in gc.get_objects() if issubclass(type(each), kind) and each._enabled)
    return "yes" if any(scaler._scale is not None for scaler in _scalers) else ""


class _BlockSizes:
    """torch_npu's callbacks give no size, so each block is taken to be what the allocator's total has grown by."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._blocks: dict[int, tuple[int, int]] = {}
        self._totals: collections.Counter[int] = collections.Counter()

    def add(self, block: int) -> int:
        device = self._client._C._npu_getDevice()
        size = self._client._C._npu_memoryStats(device)["allocated_bytes"]["all"]["current"] - self._totals[device]
        self._blocks[block] = device, max(size, 0)
        self._totals[device] += max(size, 0)
        return max(size, 0)

    def remove(self, block: int) -> None:
        device, size = self._blocks.pop(block, (0, 0))
        self._totals[device] -= size


@functools.cache
def _follow_torch_npus_blocks(client: Any) -> None:
    library = sim._library()
    allocated, freed = library.npusimBlockAllocated, library.npusimBlockFreed
    allocated.argtypes, freed.argtypes = [ctypes.c_void_p, ctypes.c_size_t], [ctypes.c_void_p]
    for segment in client.npu.memory_snapshot() if client.npu.is_initialized() else ():
        for block in segment["blocks"]:
            if block["state"] == "active_allocated" and not any(segment.get("segment_pool_id", ())):
                allocated(block["address"], block["size"])
    trace = importlib.import_module("torch_npu.utils._npu_trace")
    size_of: Any = lambda _: 0  # noqa: E731
    if dry_options.is_on():
        sizes = _BlockSizes(client)
        size_of = sizes.add
        trace.register_callback_for_npu_memory_deallocation(sizes.remove, "npu_backend_sizes")
    trace.register_callback_for_npu_memory_allocation(lambda block: allocated(block, size_of(block)), "npu_backend")
    trace.register_callback_for_npu_memory_deallocation(freed, "npu_backend")
    client._C._activate_npu_trace(0)


def follow_blocks(_: str = "") -> str:
    """Shows the simulator the blocks of torch_npu's allocator, through the callbacks of its sanitizer.

    Our backend shows its own.
    """
    if "torch_npu._C" in sys.modules:
        _follow_torch_npus_blocks(sys.modules["torch_npu"])
    return ""
