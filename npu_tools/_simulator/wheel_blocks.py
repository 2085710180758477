"""Shows the simulator the blocks of torch_npu's allocator, after the fact, from that allocator's own history.

The allocator also has callbacks, but one that runs while an exception unwinds destroys the exception.
"""

from __future__ import annotations

import collections
import functools
import re
import sys
import sysconfig
from typing import Any

from npu_tools import _locations
from npu_tools._simulator import bindings

_PADDING, _ROUNDING = 32, 512
_MOST_ENTRIES = 1 << 20
# What torch.compile has written, as in csrc/sim/host/frames.cpp.
_GENERATED = re.compile(r"^<eval_with_key>|/(\w\w)/c\1\w{49}\.py$")
_THREAD_ROOTS = ("<module>", "_run_module_as_main", "_bootstrap")


class History:
    def __init__(self, npu: Any) -> None:
        self._npu, self._library = npu, bindings.library()
        ours = (_locations.client().parent, _locations.package().with_name("npu_tools"))
        self._libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<frozen", *map(str, ours))
        self.is_kept = False  # for a snapshot
        self._latest_line = "a library"
        self._told: collections.Counter[int] = collections.Counter()
        self._allocations: collections.Counter[int] = collections.Counter()
        self._labels: dict[tuple[int, int], list[tuple[int, bytes]]] = collections.defaultdict(list)

    def start(self) -> None:
        for segment in self._npu.memory_snapshot():
            for block in segment["blocks"]:
                if block["state"] == "active_allocated" and not any(segment.get("segment_pool_id", ())):
                    self._library.npusimPastBlockEvent(
                        block["address"], block["size"], b"", False, False, segment["device"]
                    )
        self._restart()

    def _restart(self) -> None:
        self._told.clear()
        self._npu.memory._record_memory_history(
            stacks="python", max_entries=sys.maxsize if self.is_kept else _MOST_ENTRIES
        )

    def label(self, device: int, blocks: list[int], kind: bytes) -> None:
        """A label waits for its place in the history, since the address may have had other owners."""
        so_far = sys.modules["torch_npu"]._C._npu_memoryStats(device)["allocation"]["all"]["allocated"]
        self._labels[device, so_far] += [(block, kind) for block in blocks]

    def _is_the_users(self, file: str) -> bool:
        return not file.startswith(self._libraries) and not _GENERATED.search(file)

    def _tell(self, device: int, entry: dict[str, Any], size: int) -> None:
        frames = entry.get("frames", [])
        own = next((frame for frame in frames if self._is_the_users(frame["filename"])), None)
        is_in_backward = not frames or frames[-1]["name"] not in _THREAD_ROOTS
        if is_in_backward:
            has_grad_mode = any(frame["filename"].endswith("/checkpoint.py") for frame in frames)
        else:
            has_grad_mode = not any(
                each["name"] == "decorate_context" or "/optim/" in each["filename"] for each in frames
            )
        if own:
            self._latest_line = f"{own['filename']}:{own['line']}"
        location = self._latest_line if own else f"the backward pass after {self._latest_line}"
        self._library.npusimPastBlockEvent(
            entry["addr"], size, location.encode(errors="replace"), is_in_backward, has_grad_mode, device
        )

    def _pass_on_labels(self, device: int) -> None:
        for block, kind in self._labels.pop((device, self._allocations[device]), ()):
            self._library.npusimLabelBlock(block, kind)

    def catch_up(self) -> None:
        for device, entries in enumerate(self._npu.memory._snapshot()["device_traces"]):
            self._pass_on_labels(device)
            for entry in entries[self._told[device] :]:
                if entry["action"] == "alloc":
                    self._tell(device, entry, -(-(entry["size"] + _PADDING) // _ROUNDING) * _ROUNDING)
                    self._allocations[device] += 1
                    self._pass_on_labels(device)
                elif entry["action"] == "free_requested":
                    self._tell(device, entry, 0)
            self._told[device] = len(entries)
        if not self.is_kept:
            self._restart()


@functools.cache
def history() -> History:
    return History(sys.modules["torch_npu"].npu)


@functools.cache
def started() -> History:
    history().start()
    return history()
