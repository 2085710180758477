"""What the simulator asks of Python. csrc/sim/python/call.cpp calls these functions, with a string and for one."""

from __future__ import annotations

import ctypes
import functools
import importlib
import sys
import threading
from typing import Any

from npu_tools import sim


def other_threads(_: str = "") -> str:
    """The names of the Python threads, other than this one, that could still do something."""
    return " ".join(thread.name for thread in threading.enumerate() if thread is not threading.current_thread())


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
    trace.register_callback_for_npu_memory_allocation(lambda block: allocated(block, 0), "npu_backend")
    trace.register_callback_for_npu_memory_deallocation(freed, "npu_backend")
    client._C._activate_npu_trace(0)


def follow_blocks(_: str = "") -> str:
    """Shows the simulator the blocks of torch_npu's allocator, through the callbacks of its sanitizer.

    Our backend shows its own.
    """
    if "torch_npu._C" in sys.modules:
        _follow_torch_npus_blocks(sys.modules["torch_npu"])
    return ""
