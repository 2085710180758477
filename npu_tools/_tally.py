"""Gathers the report of this process, from the client and the simulator."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import sys
import sysconfig
import threading
import traceback
from typing import Any

from npu_tools import _alias, _locations, sim
from npu_tools._dry import options as dry_options
from npu_tools._report import Report


def _users_line() -> str:
    """The innermost line that is not a library's. Autograd's threads have none, and take the main thread's."""
    ours = (str(_locations.package()) + os.sep, os.path.dirname(__file__) + os.sep, str(_locations.client().parent))
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<frozen", *ours)
    for frame in (sys._getframe(), sys._current_frames().get(threading.main_thread().ident or 0)):
        for outer, line in traceback.walk_stack(frame) if frame else ():
            if not outer.f_code.co_filename.startswith(libraries):
                return f"{outer.f_code.co_filename}:{line}"
    return "a library"


def _ask(hook: str, result: type) -> Any:
    function = getattr(sim._library(), hook)
    function.restype = result
    return function()


def _memory(npu: Any) -> list[dict[str, Any]]:
    devices = []
    for index in range(npu.device_count()):
        with contextlib.suppress(RuntimeError):  # a device may have been lost
            reserved = npu.max_memory_reserved(index)
            if reserved or npu.memory_stats(index).get("num_ooms"):
                peaks = {"peak_allocated": npu.max_memory_allocated(index), "peak_reserved": reserved}
                devices.append({"device": index, **peaks, "capacity": npu.get_device_properties(index).total_memory})
    return devices


class Tally:
    """Made once the client has been imported."""

    def __init__(self, client: str) -> None:
        self._client, self._npu = client, sys.modules[client].npu
        self._fallback_places: dict[str, str] = {}
        self._refused_by_the_alias: list[dict[str, Any]] = []
        if client == "npu_backend":
            from npu_backend import _C

            _C.observe_fallbacks(self._note_fallback)
        self._dry_run = None
        if dry_options.is_on():
            from npu_tools._dry.watch import Watch

            self._dry_run = Watch(self._npu, is_the_wheel=client == "torch_npu")

    def enforce_the_wheels_limits(self) -> None:
        """With a chip named by a flag, our backend also refuses what Huawei's torch_npu refuses."""
        if self._client == "npu_backend" and os.environ.get("NPU_BACKEND_REFUSALS") == "error":
            from npu_backend import _wheel_limits

            _wheel_limits.enforce(self._note_refusal)

    def _note_fallback(self, op: str) -> None:
        self._fallback_places.setdefault(op, _users_line())

    def _note_refusal(self, operator: str, reason: str, source: str) -> None:
        refusal = {"operator": operator, "reason": reason, "source": source, "location": _users_line()}
        self._refused_by_the_alias.append(refusal | {"count": 1, "raised": True})

    def is_a_copy(self) -> bool:
        """Whether this process was forked from one that had started the device, and so has only that one's counts."""
        return self._npu._is_in_bad_fork()

    def finish(self) -> Report:
        report, running = Report.empty(os.environ.get("NPU_SIM_CHIP")), self._npu.is_initialized()
        if self._client == "npu_backend":
            from npu_backend import _C

            _C.observe_fallbacks(None)
            for op, count in _C.fallback_counts().items() if running else ():
                report.fallbacks[op] = {"count": count, "location": self._fallback_places.get(op, "an unknown place")}
        for name, location in _alias.asked_for.items():
            report.missing[name] = {"location": location, "advice": _alias.advice(name)}
        if not running:
            return report
        report.memory = _memory(self._npu)
        report.dry = self._dry_run.finish(report.memory) if self._dry_run else None
        report.refused = json.loads(_ask("npusimRefusals", ctypes.c_char_p))
        report.used_npu = bool(report.memory or report.refused or _ask("npusimOperatorCount", ctypes.c_uint64))
        refusing = json.loads(_ask("npusimRefusingChips", ctypes.c_char_p))
        report.runs_on = [chip for chip in report.runs_on if chip not in refusing]
        for refusal in self._refused_by_the_alias:
            report.add(Report(report.chip, [], used_npu=True, refused=[{"chips": [report.chip], **refusal}]))
        return report
